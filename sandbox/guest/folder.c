#include "sandbox/guest/folder.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/workspace/workspace.h"

/* Empty if the folder is held for good. */
static char path[PATH_MAX];
static void (*override_rights)(bool on);
static int present = -ENOENT;
static unsigned generation;

void folder_hold(int folder)
{
	present = folder;
}

int folder_follow(const char *name, void (*override)(bool on))
{
	struct statx own, outer;

	override_rights = override;
	present = open_at(AT_FDCWD, ".", O_PATH | O_DIRECTORY);
	if (present < 0)
		return present;
	/* Nothing inside can remove a mount. */
	if (examine_at(present, "", &own) == 0 && examine_at(present, "..", &outer) == 0 &&
	    mount_of(&own) != mount_of(&outer))
		return 0;
	if (!name)
		return getcwd(path, sizeof(path)) ? 0 : or_errno(-1);
	return snprintf(path, sizeof(path), "%s", name) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

/* Through no link, with which the user could lead these rights elsewhere. */
static int open_overriding(bool makes)
{
	char names[PATH_MAX], *rest = memcpy(names, path, sizeof(names));
	int folder = open_at(AT_FDCWD, "/", O_PATH | O_DIRECTORY);

	override_rights(true);
	for (const char *name; folder >= 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		auto_close int outer = folder;
		if (makes)
			mkdirat(outer, name, 0755);
		folder = open_at(outer, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
	}
	override_rights(false);
	return folder == -ENOTDIR ? -EACCES : folder;
}

static int open_path(bool makes)
{
	int folder = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	if (folder == -ENOENT && makes)
		folder = make_directories(path, 0755)
				 ?: open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	return folder == -EACCES ? open_overriding(makes) : folder;
}

static int enter(int folder)
{
	if (fchdir(folder) == 0)
		return 0;
	override_rights(true);
	int result = or_errno(fchdir(folder));
	override_rights(false);
	return result;
}

int folder_find(bool makes)
{
	struct stat before, now;

	if (!*path)
		return present;
	auto_close int found = open_path(makes);
	if (found >= 0 && present >= 0 && fstat(present, &before) == 0 && before.st_nlink &&
	    fstat(found, &now) == 0 && is_same_file(&before, &now))
		return present;
	folder_let_go();
	generation++;
	return present = found < 0 ? found : enter(found) ?: take_fd(&found);
}

int folder_open(bool makes)
{
	int folder = folder_find(makes);

	return folder < 0 ? folder : or_errno(fcntl(folder, F_DUPFD_CLOEXEC, 0));
}

unsigned folder_generation(void)
{
	return generation;
}

void folder_let_go(void)
{
	if (*path && chdir("/") == 0)
		close_fd(&present);
}
