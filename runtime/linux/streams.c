#include "runtime/linux/streams.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

static bool is_null(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) &&
	       status.st_rdev == makedev(1, 3);
}

static int open_null(int root, int flags, struct error *err)
{
	auto_close int null =
		open_resolving(root, "/dev/null", flags, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);

	if (null < 0)
		return fail(err, null, "open the container's /dev/null");
	if (!is_null(null))
		return refuse(err, "the container's /dev/null is not the null device");
	return take_fd(&null);
}

int open_real_null(int root, int flags, struct error *err)
{
	/* Looked at first, because opening a FIFO or another device would act. */
	auto_close int found = open_null(root, O_PATH, err);

	return found < 0 || flags & O_PATH ? take_fd(&found) : open_null(root, flags, err);
}

int streams_replace_null(int root, struct error *err)
{
	auto_close int null = -1;

	for (int stream = 0; stream < 3; stream++) {
		if (!is_null(stream))
			continue;
		if (null < 0)
			null = open_real_null(root, O_RDWR, err);
		if (null < 0)
			return null;
		if (dup2(null, stream) < 0)
			return fail(err, -errno, "replace the host's /dev/null");
	}
	return 0;
}

void streams_give_pipes(const int streams[3], uid_t uid)
{
	struct stat status;

	for (int i = 0; i < 3; i++)
		if (fstat(streams[i], &status) == 0 && S_ISFIFO(status.st_mode) &&
		    status.st_uid != uid && fchown(streams[i], uid, -1) < 0)
			continue; /* An ordinary user cannot; the stream itself still works. */
}
