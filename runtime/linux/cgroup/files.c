#include "runtime/linux/cgroup/files.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/path.h"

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

/* One that is cut short is still too long for the kernel, which then says so. */
struct file_path {
	char text[PATH_MAX + 1];
};

static struct file_path join(const char *path, const char *file)
{
	struct file_path joined;

	snprintf(joined.text, sizeof(joined.text), "%s/%s", path, file);
	return joined;
}

int cgroup_open(const char *path, const char *file, int flags)
{
	return open_at(AT_FDCWD, join(path, file).text, flags);
}

int cgroup_read(const char *path, const char *file, char *value, size_t size)
{
	return read_value_at(AT_FDCWD, join(path, file).text, value, size);
}

int cgroup_write(const char *path, const char *file, const char *value)
{
	return write_value_at(AT_FDCWD, join(path, file).text, value);
}

char *cgroup_read_text(struct arena *arena, const char *path, const char *file)
{
	auto_buffer struct buffer text = {};

	if (read_file_at(AT_FDCWD, join(path, file).text, CGROUP_MAX_BYTES, &text) < 0)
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

const char *cgroup_above(struct arena *arena, const struct cgroup_directory *directory,
			 const char *path)
{
	if (strlen(path) <= strlen(directory->mount))
		return NULL;
	return arena_copy(arena, path, path_last(path) - 1 - path);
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
