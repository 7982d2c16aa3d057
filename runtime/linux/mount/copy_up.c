/* tmpcopyup: fills a new tmpfs with what the folder beneath it holds. */
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"

#define MAX_DEPTH 128

static int copy_folder(int from, int to, int depth, struct error *err);

static int copy_file(int from, int to, const char *name)
{
	auto_close int source = open_regular_in_root(from, name);
	if (source < 0)
		return source;
	auto_close int copy = open_at(to, name, O_WRONLY | O_CREAT | O_EXCL);
	return copy < 0 ? copy : copy_content(source, copy);
}

static int copy_link(int from, int to, const char *name)
{
	auto_free char *target = calloc(1, PATH_MAX + 1);

	if (!target || readlinkat(from, name, target, PATH_MAX) < 0)
		return or_errno(-1);
	return or_errno(symlinkat(target, to, name));
}

/* By name is safe here: nobody else can reach the new tmpfs yet. */
static int copy_metadata(int to, const char *name, const struct stat *status)
{
	const struct timespec times[] = {status->st_atim, status->st_mtim};
	bool owned = fchownat(to, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) == 0;

	/* EINVAL is an owner that the user namespace does not map. */
	if (!owned && errno != EINVAL)
		return or_errno(-1);
	if (!S_ISLNK(status->st_mode) &&
	    fchmodat(to, name, status->st_mode & (owned ? 07777 : 01777), 0) < 0)
		return or_errno(-1);
	return or_errno(utimensat(to, name, times, AT_SYMLINK_NOFOLLOW));
}

static int copy_entry(int from, int to, const char *name, int depth, struct error *err)
{
	struct stat status;
	int result;

	if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(err, -errno, "copy %s", name);
	if (S_ISDIR(status.st_mode)) {
		auto_close int source = open_at(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
		result = source < 0 ? source : or_errno(mkdirat(to, name, 0700));
		auto_close int copy = result < 0 ? result : open_at(to, name, O_PATH | O_DIRECTORY);
		if (copy < 0)
			return fail(err, copy, "copy %s", name);
		if (copy_folder(source, copy, depth + 1, err) < 0)
			return err->code;
	} else if (S_ISREG(status.st_mode)) {
		result = copy_file(from, to, name);
	} else if (S_ISLNK(status.st_mode)) {
		result = copy_link(from, to, name);
	} else if (S_ISFIFO(status.st_mode)) {
		result = or_errno(mkfifoat(to, name, 0600));
	} else {
		return 0;
	}
	/* What the root of a user namespace cannot read, the workload could not read either. */
	if (result == -EACCES)
		return 0;
	result = result ?: copy_metadata(to, name, &status);
	return result < 0 ? fail(err, result, "copy %s", name) : 0;
}

static int copy_folder(int from, int to, int depth, struct error *err)
{
	auto_closedir DIR *listing = open_listing(from, ".");

	if (!listing)
		return errno == EACCES ? 0 : fail(err, -errno, "list what it covers");
	if (depth > MAX_DEPTH)
		return refuse(err, "what it covers is nested deeper than %d folders", MAX_DEPTH);
	for (struct dirent *entry; (entry = next_entry(listing));)
		if (copy_entry(from, to, entry->d_name, depth, err) < 0)
			return err->code;
	return errno ? fail(err, -errno, "list what it covers") : 0;
}

int copy_up(int from, int to, struct error *err)
{
	return copy_folder(from, to, 0, err);
}
