/* Copies files into and out of a workspace. */
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/workspace/paths.h"
#include "sandbox/workspace/workspace.h"

#define MAX_INPUT_DEPTH 128

int workspace_open(pid_t init, const char *path, struct error *err)
{
	char root_path[32];

	snprintf(root_path, sizeof(root_path), "/proc/%d/root", init);
	auto_close int root = open_at(AT_FDCWD, root_path, O_PATH | O_DIRECTORY);
	int folder = root < 0 ? root : open_in_root(root, path, O_PATH | O_DIRECTORY);
	return folder < 0 ? fail(err, folder, "open the sandbox's %s", path) : folder;
}

static bool stays_inside(const char *name)
{
	for (const char *part = name; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");
		if (length == 0 || (length == 2 && text_after(part, "..")))
			return false;
		part += length;
	}
	return *name;
}

int workspace_parse_input(struct arena *arena, const char *text, struct workspace_input *input,
			  struct error *err)
{
	const char *colon = access(text, F_OK) == 0 ? NULL : strrchr(text, ':');
	struct stat about;

	input->path = colon ? arena_copy(arena, text, colon - text) : text;
	if (stat(input->path, &about) < 0)
		return fail(err, -errno, "read the input %s", input->path);
	if (!S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode))
		return refuse(err, "the input %s is not a regular file or a folder", input->path);
	if (colon && !stays_inside(colon + 1))
		return refuse(err, "the input %s needs a name inside /workspace, not \"%s\"",
			      input->path, colon + 1);
	/* "." and ".." give no name, so what they hold goes into the workspace itself. */
	const char *clean = path_clean(arena, colon ? colon + 1 : input->path);
	input->name = colon ? clean + 1 : path_last(clean);
	if (!*input->name)
		input->name = ".";
	if (text_is(input->name, ".") && !S_ISDIR(about.st_mode))
		return refuse(err, "the input %s needs a name of its own", input->path);
	return 0;
}

/* `owner` is NULL where a new file is to stay the caller's. */
static int give(int parent, const char *name, const struct stat *owner)
{
	return owner ? or_errno(fchownat(parent, name, owner->st_uid, owner->st_gid,
					 AT_SYMLINK_NOFOLLOW))
		     : 0;
}

static int enter_folder(int parent, const char *name, const struct stat *owner)
{
	int result = or_errno(mkdirat(parent, name, 0755));

	if (result == 0)
		result = give(parent, name, owner);
	return result < 0 && result != -EEXIST ? result
					       : open_beneath(parent, name, O_PATH | O_DIRECTORY);
}

/* Opens the folder that is to hold `path`, and makes what is missing on the way. */
static int make_parent(int top, const char *path, const struct stat *owner)
{
	auto_close int folder = open_beneath(top, ".", O_PATH);
	char name[NAME_MAX + 1];

	for (const char *slash; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
		if (snprintf(name, sizeof(name), "%.*s", (int)(slash - path), path) > NAME_MAX)
			return -ENAMETOOLONG;
		auto_close int outer = folder;
		folder = enter_folder(outer, name, owner);
	}
	return folder < 0 ? folder : take_fd(&folder);
}

static int copy_bytes(int from, int to, uint64_t size)
{
	while (size > 0) {
		int count = or_errno(sendfile(to, from, NULL, MIN(size, 1U << 30)));
		if (count <= 0)
			return count;
		size -= count;
	}
	return 0;
}

/* Always a new file, so that a link, a FIFO or a file with other names is never written through. */
static int create_anew(int parent, const char *name, mode_t like)
{
	if (unlinkat(parent, name, 0) < 0 && errno != ENOENT)
		return or_errno(-1);
	return or_errno(openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			       like & S_IXUSR ? 0755 : 0644));
}

static int put_file(int from, const struct stat *about, int parent, const char *name,
		    const struct stat *owner)
{
	auto_close int to = create_anew(parent, name, about->st_mode);
	int result = to < 0 ? to : copy_content(from, to);

	if (result == 0)
		result =
			or_errno(futimens(to, (struct timespec[]){about->st_atim, about->st_mtim}));
	if (result == 0 && owner)
		result = or_errno(fchown(to, owner->st_uid, owner->st_gid));
	if (result < 0 && to >= 0)
		unlinkat(parent, name, 0);
	return result;
}

static int put_link(int folder, int parent, const char *name, const struct stat *owner)
{
	char target[PATH_MAX + 1] = "";

	if (readlinkat(folder, name, target, PATH_MAX) < 0 ||
	    (unlinkat(parent, name, 0) < 0 && errno != ENOENT) ||
	    symlinkat(target, parent, name) < 0)
		return or_errno(-1);
	return give(parent, name, owner);
}

struct putter {
	const struct stat *owner;
	/* The host's path of what is being copied. */
	struct buffer path;
	int depth;
};

static int put_opened(struct putter *putter, int from, int parent, const char *name);

static int put_entry(struct putter *putter, int folder, int parent, const char *name)
{
	struct stat about;

	if (fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) < 0)
		return or_errno(-1);
	if (S_ISLNK(about.st_mode))
		return put_link(folder, parent, name, putter->owner);
	if (!S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)) {
		warning("left out %s: it is not a file, a folder or a link", putter->path.bytes);
		return 0;
	}
	auto_close int from = open_at(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	return from < 0 ? from : put_opened(putter, from, parent, name);
}

static int put_opened(struct putter *putter, int from, int parent, const char *name)
{
	size_t length = putter->path.size;
	struct stat about;

	if (fstat(from, &about) < 0)
		return or_errno(-1);
	if (S_ISREG(about.st_mode))
		return put_file(from, &about, parent, name, putter->owner);
	if (++putter->depth > MAX_INPUT_DEPTH)
		return -ENAMETOOLONG;
	auto_close int to = enter_folder(parent, name, putter->owner);
	auto_closedir DIR *listing = to < 0 ? NULL : open_listing(from, ".");
	if (!listing)
		return to < 0 ? to : or_errno(-1);
	for (struct dirent *entry; (entry = next_entry(listing));) {
		buffer_printf(&putter->path, "/%s", entry->d_name);
		int result = put_entry(putter, from, to, entry->d_name);
		if (result < 0)
			return result;
		putter->path.bytes[putter->path.size = length] = '\0';
	}
	putter->depth--;
	return -errno;
}

int workspace_put(int workspace, const struct workspace_input *input, struct error *err)
{
	struct stat owner;

	if (fstat(workspace, &owner) < 0)
		return fail(err, -errno, "look at /workspace");
	auto_close int from = open_at(AT_FDCWD, input->path, O_RDONLY | O_NONBLOCK);
	if (from < 0)
		return fail(err, from, "read the input %s", input->path);

	struct putter putter = {.owner = owner.st_uid == geteuid() ? NULL : &owner};
	auto_close int parent = make_parent(workspace, input->name, putter.owner);
	buffer_add_text(&putter.path, input->path);
	int result =
		parent < 0 ? parent : put_opened(&putter, from, parent, path_last(input->name));
	auto_buffer struct buffer reached = putter.path;
	if (result == -ENOSPC)
		return fail_saying(err, result, "%s does not fit in the sandbox; raise --disk",
				   reached.bytes);
	if (result == -EXDEV)
		return refuse(err, "copying %s in would write to a --mount", reached.bytes);
	return result < 0 ? fail(err, result, "copy %s into the sandbox", reached.bytes) : 0;
}

static int open_listed(int workspace, const struct workspace_file *file, struct stat *about)
{
	auto_close int fd = open_beneath(workspace, file->path, O_RDONLY | O_NONBLOCK);

	if (fd < 0)
		return fd;
	return fstat(fd, about) == 0 && S_ISREG(about->st_mode) ? take_fd(&fd) : -EBADFD;
}

/* Through a draft, so that a failure leaves what had the name before. */
static int copy_out(int from, mode_t mode, uint64_t size, int folder, const char *path)
{
	auto_close int parent = make_parent(folder, path, NULL);
	char draft[32];

	snprintf(draft, sizeof(draft), ".runcage-%d", getpid());
	auto_close int to = parent < 0 ? parent : create_anew(parent, draft, mode);
	if (to < 0)
		return to;
	int result = copy_bytes(from, to, size);
	if (result == 0)
		result = or_errno(renameat(parent, draft, parent, path_last(path)));
	if (result < 0)
		unlinkat(parent, draft, 0);
	return result;
}

int workspace_get(int workspace, const struct workspace_file *file, int folder, const char *path)
{
	struct stat about = {};
	auto_close int from = open_listed(workspace, file, &about);

	return from < 0 ? from : copy_out(from, about.st_mode, file->size, folder, path);
}

/* Whether something in the output folder has the name already, which the command could foresee. */
static bool is_clash(int result)
{
	return result == -EISDIR || result == -ENOTDIR || result == -ELOOP || result == -EXDEV;
}

int workspace_get_all(struct arena *arena, int workspace, struct file_report *report, int folder,
		      struct error *err)
{
	size_t kept = 0;
	int first = 0;

	for_each(file, report->files) {
		struct stat about = {};
		auto_close int from = open_listed(workspace, file, &about);
		int result =
			from < 0 ? from
				 : copy_out(from, about.st_mode, file->size, folder, file->path);
		if (result == 0) {
			report->files.items[kept++] = *file;
			continue;
		}
		const char *why = from < 0 ? "unreadable" : is_clash(result) ? "clash" : NULL;
		if (!why && first == 0)
			first = fail(err, result, "copy %s out of the sandbox", file->path);
		*array_push(arena, &report->skipped) =
			(struct string_pair){file->path, why ?: "write_failed"};
	}
	report->files.count = kept;
	return first;
}
