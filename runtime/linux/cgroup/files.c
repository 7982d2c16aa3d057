#include "runtime/linux/cgroup/files.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

bool cgroup_list_has(const char *list, const char *word)
{
	while (list && *(list += strspn(list, ", "))) {
		size_t length = strcspn(list, ", ");
		if (length == strlen(word) && memcmp(list, word, length) == 0)
			return true;
		list += length;
	}
	return false;
}

static int join(char joined[PATH_MAX], const char *path, const char *file)
{
	return snprintf(joined, PATH_MAX, "%s/%s", path, file) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

int cgroup_open(const char *path, const char *file, int flags)
{
	char joined[PATH_MAX];
	int result = join(joined, path, file);

	return result < 0 ? result : open_at(AT_FDCWD, joined, flags);
}

int cgroup_read(const char *path, const char *file, char *value, size_t size)
{
	char joined[PATH_MAX];
	int result = join(joined, path, file);

	value[0] = '\0';
	return result < 0 ? result : read_value_at(AT_FDCWD, joined, value, size);
}

int cgroup_write(const char *path, const char *file, const char *value)
{
	char joined[PATH_MAX];
	int result = join(joined, path, file);

	return result < 0 ? result : write_value_at(AT_FDCWD, joined, value);
}

char *cgroup_read_text(struct arena *arena, const char *path, const char *file)
{
	auto_buffer struct buffer text = {};
	auto_close int fd = cgroup_open(path, file, O_RDONLY);

	if (fd < 0 || read_all(fd, CGROUP_MAX_BYTES, &text) < 0)
		return NULL;
	bool has_newline = text.size > 0 && text.bytes[text.size - 1] == '\n';
	return arena_copy(arena, text.bytes, text.size - has_newline);
}

optional_u64 cgroup_read_number(const char *path, const char *file)
{
	optional_u64 number = {};
	char text[32];

	if (cgroup_read(path, file, text, sizeof(text)) < 0)
		return number;
	if (text_is(text, "max"))
		set_optional(number, UINT64_MAX);
	else
		number.set = parse_unsigned(text, UINT64_MAX, &number.value) == 0;
	return number;
}

static cgroup_counters parse_counters(struct arena *arena, char *text)
{
	cgroup_counters counters = {};

	for (char *line; (line = strsep(&text, "\n"));) {
		struct cgroup_counter counter = {.key = strsep(&line, " ")};
		if (line && parse_unsigned(line, UINT64_MAX, &counter.value) == 0)
			*array_push(arena, &counters) = counter;
	}
	return counters;
}

cgroup_counters cgroup_read_counters(struct arena *arena, const char *path, const char *file)
{
	return parse_counters(arena, cgroup_read_text(arena, path, file));
}

optional_u64 cgroup_counter(const cgroup_counters *counters, const char *key)
{
	for_each(counter, *counters)
		if (text_is(counter->key, key))
			return (optional_u64){true, counter->value};
	return (optional_u64){};
}

int cgroup_read_counter(int fd, const char *key, uint64_t *value)
{
	auto_arena struct arena arena = {};
	char text[1024];
	int size = or_errno(TEMP_FAILURE_RETRY(pread(fd, text, sizeof(text) - 1, 0)));

	if (size < 0)
		return size;
	text[size] = '\0';
	cgroup_counters counters = parse_counters(&arena, text);
	optional_u64 counter = cgroup_counter(&counters, key);
	*value = counter.value;
	return counter.set ? 0 : -ENODATA;
}

bool cgroup_is_gone(int code)
{
	return code == -ENOENT || code == -ENODEV || code == -ENOTDIR || code == -ENAMETOOLONG;
}

const char *cgroup_above(struct arena *arena, const struct cgroup_directory *directory,
			 const char *path)
{
	if (strlen(path) <= strlen(directory->mount))
		return NULL;
	return arena_copy(arena, path, path_last(path) - 1 - path);
}

static int walk_at(int parent, const char *name, cgroup_visitor *visit, void *context)
{
	auto_closedir DIR *listing = open_listing(parent, name);
	int result = listing ? 0 : or_errno(-1);

	for (struct dirent *entry; result == 0 && (entry = next_entry(listing));)
		if (entry->d_type == DT_DIR)
			result = walk_at(dirfd(listing), entry->d_name, visit, context);
	if (result == 0)
		result = visit(parent, name, dirfd(listing), context);
	return cgroup_is_gone(result) ? 0 : result;
}

int cgroup_walk(const char *path, cgroup_visitor *visit, void *context)
{
	return walk_at(AT_FDCWD, path, visit, context);
}

struct census {
	struct arena *arena;
	pid_list *pids;
};

static int add_processes(int parent, const char *name, int cgroup, void *context)
{
	auto_buffer struct buffer text = {};
	const struct census *census = context;
	int result = read_file_at(cgroup, "cgroup.procs", CGROUP_MAX_BYTES, &text);

	(void)parent, (void)name;
	/* The processes of a threaded cgroup are listed in the domain above it. */
	if (result < 0)
		return result == -EOPNOTSUPP ? 0 : result;
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		uint64_t pid;
		if (parse_unsigned(line, INT_MAX, &pid) == 0 && pid > 0)
			*array_push(census->arena, census->pids) = (pid_t)pid;
	}
	return 0;
}

int cgroup_list_processes(struct arena *arena, const char *path, pid_list *pids)
{
	return cgroup_walk(path, add_processes, &(struct census){arena, pids});
}

int cgroup_await_event(const char *path, const char *key, uint64_t value, int64_t deadline)
{
	auto_close int fd = cgroup_open(path, "cgroup.events", O_RDONLY);

	if (fd < 0)
		return fd;
	for (unsigned attempt = 0;; attempt++) {
		uint64_t present;
		int result = cgroup_read_counter(fd, key, &present);
		if (result < 0 || present == value)
			return result;
		int timeout = clock_timeout(deadline);
		if (timeout == 0)
			return -ETIMEDOUT;
		/* The kernel holds an event back for 10 ms after the last, so look first. */
		if (attempt < 6)
			cgroup_back_off(attempt);
		else
			poll(&(struct pollfd){fd, POLLPRI}, 1, timeout);
	}
}

void cgroup_back_off(unsigned attempt)
{
	nanosleep(&(struct timespec){.tv_nsec = 50000L << (attempt < 8 ? attempt : 8)}, NULL);
}
