/* A name at a time, since a sandbox has no openat2(). */
#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/workspace/workspace.h"

bool name_is_plain(const char *name)
{
	for (size_t left = strlen(name), length; left; name += length, left -= length) {
		uint32_t code_point;
		length = utf8_decode(name, left, &code_point);
		if (!length || is_control_character(code_point))
			return false;
	}
	return true;
}

bool name_stays_inside(const char *name)
{
	for (const char *part = name; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");
		if (length == 0 || (length == 2 && text_after(part, "..")))
			return false;
		part += length;
	}
	return *name;
}

int examine_at(int folder, const char *name, struct statx *about)
{
	return or_errno(statx(folder, name, AT_SYMLINK_NOFOLLOW | (*name ? 0 : AT_EMPTY_PATH),
			      STATX_BASIC_STATS | STATX_MNT_ID, about));
}

uint64_t mount_of(const struct statx *about)
{
	/* gVisor may give no id, and has one device for each mount. */
	return about->stx_mask & STATX_MNT_ID ? about->stx_mnt_id
					      : makedev(about->stx_dev_major, about->stx_dev_minor);
}

static int open_name(int folder, const char *name, int flags)
{
	auto_close int fd = open_at(folder, name, (flags & ~O_DIRECTORY) | O_NOFOLLOW);
	struct statx outer, inner;

	if (fd < 0)
		return fd;
	if (examine_at(folder, "", &outer) < 0 || examine_at(fd, "", &inner) < 0)
		return or_errno(-1);
	if (S_ISLNK(inner.stx_mode))
		return -ELOOP;
	if (mount_of(&inner) != mount_of(&outer))
		return -EXDEV;
	return flags & O_DIRECTORY && !S_ISDIR(inner.stx_mode) ? -ENOTDIR : take_fd(&fd);
}

static int enter_folder(int outer, const char *name, bool make)
{
	if (make && mkdirat(outer, name, 0755) < 0 && errno != EEXIST)
		return or_errno(-1);
	return open_name(outer, name, O_PATH | O_DIRECTORY);
}

int open_parent(int top, const char *path, bool make)
{
	auto_close int folder =
		name_stays_inside(path) ? or_errno(fcntl(top, F_DUPFD_CLOEXEC, 0)) : -EINVAL;
	char name[NAME_MAX + 1];

	for (const char *slash; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
		if (snprintf(name, sizeof(name), "%.*s", (int)(slash - path), path) > NAME_MAX)
			return -ENAMETOOLONG;
		auto_close int outer = folder;
		folder = enter_folder(outer, name, make);
	}
	return folder < 0 ? folder : take_fd(&folder);
}

int open_beneath(int top, const char *path, int flags)
{
	auto_close int folder = open_parent(top, path, false);

	return folder < 0 ? folder : open_name(folder, path_last(path), flags);
}

int make_folder_beneath(int top, const char *path)
{
	auto_close int outer = open_parent(top, path, true);
	auto_close int made = outer < 0 ? outer : enter_folder(outer, path_last(path), true);

	return made < 0 ? made : 0;
}
