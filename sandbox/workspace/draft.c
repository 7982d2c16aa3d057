#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/workspace/workspace.h"

#define PREFIX ".runcage-"

bool is_draft(const char *path)
{
	return strlen(text_after(path_last(path), PREFIX) ?: "") == 16;
}

/* Always a new file, so that a link, a FIFO or a file with other names is never written through. */
int draft_open(int top, const char *path, bool is_executable, struct draft *draft)
{
	auto_close int folder = open_parent(top, path, true);
	struct stat present;
	uint64_t number;

	if (folder < 0)
		return folder;
	if (fstatat(folder, path_last(path), &present, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (S_ISDIR(present.st_mode) || S_ISCHR(present.st_mode) || S_ISBLK(present.st_mode)))
		return S_ISDIR(present.st_mode) ? -EISDIR : -EEXIST;
	if (getrandom(&number, sizeof(number), 0) < 0)
		return or_errno(-1);
	snprintf(draft->name, sizeof(draft->name), PREFIX "%016" PRIx64, number);
	draft->file = openat(folder, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			     is_executable ? 0755 : 0644);
	if (draft->file < 0)
		return or_errno(-1);
	draft->folder = take_fd(&folder);
	return 0;
}

int draft_inherit(struct draft *draft, const char *path)
{
	struct stat old;

	if (fstatat(draft->folder, path_last(path), &old, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(old.st_mode))
		return 0;
	(void)!fchown(draft->file, old.st_uid, old.st_gid);
	return or_errno(fchmod(draft->file, old.st_mode & 0777));
}

int draft_commit(struct draft *draft, const char *path)
{
	/* First, so that inotify tells of no write under the final name. */
	close_fd(&draft->file);
	int result = or_errno(renameat(draft->folder, draft->name, draft->folder, path_last(path)));

	if (result == 0)
		close_fd(&draft->folder);
	draft_discard(draft);
	return result;
}

void draft_discard(struct draft *draft)
{
	if (draft->folder >= 0)
		unlinkat(draft->folder, draft->name, 0);
	close_fd(&draft->folder);
	close_fd(&draft->file);
}
