/* Whole reads and writes. Each returns a negative errno on failure; the caller adds the context. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* Turns a system call's -1 into a negative errno. */
static inline int or_errno(long result)
{
	return result >= 0 ? (int)result : errno > 0 ? -errno : -EIO;
}

static inline bool is_same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Whether `path` leads to the file that `fd` is open on. */
bool is_open_on(int fd, const char *path);

/* openat(), always with O_CLOEXEC and O_NOCTTY. A new file is its owner's alone. */
int open_at(int dir, const char *path, int flags);
/* fsync() of a file or a folder, by its path. */
int sync_at(int dir, const char *path);

/* flock() with a deadline, at which it gives -EWOULDBLOCK. It tries at least once. */
int lock_until(int fd, int operation, int64_t deadline);

int write_all(int fd, const void *bytes, size_t size);
/* For a descriptor that may not block: waits for room itself, up to a deadline. */
int write_all_until(int fd, const struct buffer *bytes, int64_t deadline);

/* Appends all that is left to read. -EFBIG if that is more than `limit`. */
int read_all(int fd, size_t limit, struct buffer *content);
int read_file_at(int dir, const char *path, size_t limit, struct buffer *content);
/* The same from the file's first byte, wherever its position was. */
int read_from_start(int fd, size_t limit, struct buffer *content);

/* For the kernel's short files: one read, cut to fit, without the last newline. */
int read_value_at(int dir, const char *path, char *value, size_t size);
/* For the kernel's files: one write to a file that exists. */
int write_value_at(int dir, const char *path, const char *value);

/* A reader sees the old content or the new, never a part. Does not sync. */
int replace_file_at(int dir, const char *path, const void *bytes, size_t size, mode_t mode);

/* Copies what is left of `from`. */
int copy_content(int from, int to);

/* Like mkdir -p, for the host's own paths. */
int make_directories(const char *path, mode_t mode);

/*
 * Like rm -rf: follows no link, and enters no other mount. A missing `name` is fine, and a tree
 * that is 256 folders deep is -ELOOP.
 */
int remove_tree_at(int dir, const char *name);

/* For a directory that may be open with O_PATH. NULL and errno on failure. */
DIR *open_listing(int dir, const char *name);
/* readdir() without "." and "..". NULL at the end, with errno 0 unless it failed. */
struct dirent *next_entry(DIR *listing);
