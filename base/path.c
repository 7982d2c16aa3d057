#include "base/path.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

/* The kernel says EAGAIN when a rename or a mount anywhere races with a lookup of "..". */
#define LOOKUP_TRIES 1024
#define MAX_LINKS 40

char *path_clean(struct arena *arena, const char *path)
{
	char *clean = arena_alloc(arena, strlen(path) + 2, 1);
	size_t used = 0;

	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		if (length == 2 && path[0] == '.' && path[1] == '.') {
			while (used > 0 && clean[--used] != '/')
				continue;
		} else if (length != 1 || path[0] != '.') {
			clean[used++] = '/';
			memcpy(clean + used, path, length);
			used += length;
		}
		path += length;
	}
	if (used == 0)
		clean[used++] = '/';
	clean[used] = '\0';
	return clean;
}

const char *path_absolute(struct arena *arena, const char *base, const char *path)
{
	return path[0] == '/' ? path : arena_printf(arena, "%s/%s", base, path);
}

const char *path_last(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *parent)
{
	const char *rest = text_after(path, parent);

	return rest && (*rest == '\0' || *rest == '/' || text_is(parent, "/"));
}

const char *path_resolve(struct arena *arena, const char *path)
{
	char resolved[PATH_MAX];

	return realpath(path, resolved) ? arena_string(arena, resolved) : NULL;
}

const char *path_read_link(struct arena *arena, int dir, const char *path)
{
	char text[PATH_MAX];
	ssize_t size = readlinkat(dir, path, text, sizeof(text));

	return size < 0 ? NULL : arena_copy(arena, text, size);
}

int open_resolving(int dir, const char *path, int flags, unsigned long long resolve)
{
	struct open_how how = {
		.flags = (unsigned)(flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NOCTTY)),
		.mode = flags & O_CREAT ? 0600 : 0,
		.resolve = resolve,
	};
	int fd = -EAGAIN;

	for (int i = 0; i < LOOKUP_TRIES && (fd == -EAGAIN || fd == -EINTR); i++)
		fd = or_errno(syscall(SYS_openat2, dir, path, &how, sizeof(how)));
	return fd;
}

int open_in_root(int root, const char *path, int flags)
{
	return open_resolving(root, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

int open_regular_in_root(int root, const char *path)
{
	auto_close int found = open_in_root(root, path, O_PATH);
	struct stat before, after;

	if (found < 0)
		return found;
	if (fstat(found, &before) < 0 || !S_ISREG(before.st_mode))
		return -EBADFD;
	auto_close int fd = open_in_root(root, path, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		return fd;
	if (fstat(fd, &after) < 0 || !is_same_file(&after, &before))
		return -EBADFD;
	return take_fd(&fd);
}

static int make_entry(int root, const char *path, mode_t type, int links_left)
{
	int found = open_in_root(root, path, O_PATH);
	if (found != -ENOENT || !*path)
		return found;

	auto_arena struct arena arena = {};
	char *parent_path = arena_printf(&arena, "/%s", path + strspn(path, "/"));
	for (char *end = strchr(parent_path, '\0') - 1; end > parent_path && *end == '/'; end--)
		*end = '\0';
	char *name = strrchr(parent_path, '/');
	*name++ = '\0';
	auto_close int parent =
		make_entry(root, *parent_path ? parent_path : "/", S_IFDIR, links_left);
	if (parent < 0)
		return parent;

	int made = or_errno(type == S_IFDIR ? mkdirat(parent, name, 0755)
					    : mknodat(parent, name, S_IFREG | 0644, 0));
	if (made < 0 && made != -EEXIST)
		return made;
	if (made == -EEXIST) {
		char *target = arena_alloc(&arena, PATH_MAX + 1, 1);
		if (readlinkat(parent, name, target, PATH_MAX) > 0)
			return links_left == 0
				       ? -ELOOP
				       : make_entry(root,
						    path_absolute(&arena, parent_path, target),
						    type, links_left - 1);
	}
	return open_in_root(root, path, O_PATH);
}

int make_in_root(int root, const char *path, mode_t type)
{
	return make_entry(root, path, type, MAX_LINKS);
}
