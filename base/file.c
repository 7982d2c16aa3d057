#include "base/file.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"

#define MAX_TREE_DEPTH 256
#define FIRST_READ_SIZE 4096
#define CHUNK_SIZE 32768
#define LOCK_AGAIN_US 1000

int open_at(int dir, const char *path, int flags)
{
	return or_errno(TEMP_FAILURE_RETRY(openat(dir, path, flags | O_CLOEXEC | O_NOCTTY, 0600)));
}

int sync_at(int dir, const char *path)
{
	auto_close int fd = open_at(dir, path, O_RDONLY);

	return fd < 0 ? fd : or_errno(fsync(fd));
}

bool is_open_on(int fd, const char *path)
{
	struct stat opened, named;

	return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && is_same_file(&opened, &named);
}

int lock_until(int fd, int operation, int64_t deadline)
{
	for (;;) {
		int result = or_errno(flock(fd, operation | LOCK_NB));
		if (result != -EWOULDBLOCK || clock_timeout(deadline) == 0)
			return result;
		usleep(LOCK_AGAIN_US);
	}
}

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (count < 0)
			return or_errno(count);
		done += count;
	}
	return 0;
}

int write_all_until(int fd, const struct buffer *bytes, int64_t deadline)
{
	for (size_t done = 0; done < bytes->size;) {
		int count = or_errno(write(fd, bytes->bytes + done, bytes->size - done));

		if (count >= 0)
			done += count;
		else if (count != -EAGAIN && count != -EINTR)
			return count;
		else if (poll(&(struct pollfd){fd, POLLOUT}, 1, clock_timeout(deadline)) == 0)
			return -ETIMEDOUT;
	}
	return 0;
}

/* Not through a chunk on the stack, each page of which would cost a start a page fault. */
int read_all(int fd, size_t limit, struct buffer *content)
{
	for (size_t total = 0;;) {
		size_t size = total < FIRST_READ_SIZE ? FIRST_READ_SIZE : CHUNK_SIZE;
		ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(content, size), size));
		if (count <= 0)
			return or_errno(count);
		total += count;
		buffer_commit(content, total > limit ? 0 : count);
		if (total > limit)
			return -EFBIG;
	}
}

int read_from_start(int fd, size_t limit, struct buffer *content)
{
	return or_errno(lseek(fd, 0, SEEK_SET)) ?: read_all(fd, limit, content);
}

int read_file_at(int dir, const char *path, size_t limit, struct buffer *content)
{
	auto_close int fd = open_at(dir, path, O_RDONLY);

	return fd < 0 ? fd : read_all(fd, limit, content);
}

int read_value_at(int dir, const char *path, char *value, size_t size)
{
	auto_close int fd = open_at(dir, path, O_RDONLY);
	int count = fd < 0 ? fd : or_errno(TEMP_FAILURE_RETRY(read(fd, value, size - 1)));

	if (count < 0) {
		value[0] = '\0';
		return count;
	}
	value[count - (count > 0 && value[count - 1] == '\n')] = '\0';
	return 0;
}

int write_value_at(int dir, const char *path, const char *value)
{
	auto_close int fd = open_at(dir, path, O_WRONLY);
	int count = fd < 0 ? fd : or_errno(TEMP_FAILURE_RETRY(write(fd, value, strlen(value))));

	if (count < 0)
		return count;
	return (size_t)count == strlen(value) ? 0 : -EIO;
}

int replace_file_at(int dir, const char *path, const void *bytes, size_t size, mode_t mode)
{
	const char *name = path_last(path);
	char draft[PATH_MAX];

	if (snprintf(draft, sizeof(draft), "%.*s.%.200s.%d", (int)(name - path), path, name,
		     gettid()) >= (int)sizeof(draft))
		return -ENAMETOOLONG;
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	auto_close int fd = or_errno(openat(dir, draft, flags, mode));
	if (fd == -EEXIST && unlinkat(dir, draft, 0) == 0)
		fd = or_errno(openat(dir, draft, flags, mode));
	if (fd < 0)
		return fd;
	int result = write_all(fd, bytes, size);
	if (result == 0)
		result = or_errno(renameat(dir, draft, dir, path));
	if (result < 0)
		unlinkat(dir, draft, 0);
	return result;
}

int copy_content(int from, int to)
{
	char chunk[CHUNK_SIZE];

	for (;;) {
		int count = or_errno(TEMP_FAILURE_RETRY(read(from, chunk, sizeof(chunk))));
		int result = count > 0 ? write_all(to, chunk, count) : count;
		if (count == 0 || result < 0)
			return result;
	}
}

int make_directories(const char *path, mode_t mode)
{
	char partial[PATH_MAX];

	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT || !*path)
		return or_errno(-1);
	if (snprintf(partial, sizeof(partial), "%s/", path) >= (int)sizeof(partial))
		return -ENAMETOOLONG;
	for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(partial, mode) < 0 && errno != EEXIST)
			return or_errno(-1);
		*slash = '/';
	}
	return 0;
}

DIR *open_listing(int dir, const char *name)
{
	auto_close int fd = open_at(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (listing)
		take_fd(&fd);
	return listing;
}

struct dirent *next_entry(DIR *listing)
{
	struct dirent *entry;

	do {
		errno = 0;
		entry = readdir(listing);
	} while (entry && (text_is(entry->d_name, ".") || text_is(entry->d_name, "..")));
	return entry;
}

static int remove_at_depth(int dir, const char *name, int depth)
{
	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return or_errno(-1);
	if (depth == MAX_TREE_DEPTH)
		return -ELOOP;

	auto_close int inner = open_resolving(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW,
					      name[0] == '/' ? 0 : RESOLVE_NO_XDEV);
	if (inner < 0)
		return inner;
	auto_closedir DIR *listing = open_listing(inner, ".");
	if (!listing)
		return or_errno(-1);
	for (struct dirent *entry; (entry = next_entry(listing));) {
		int result = remove_at_depth(inner, entry->d_name, depth + 1);
		if (result < 0)
			return result;
	}
	return unlinkat(dir, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? or_errno(-1) : 0;
}

int remove_tree_at(int dir, const char *name)
{
	return remove_at_depth(dir, name, 0);
}
