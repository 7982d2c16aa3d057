#include "runtime/checkpoint/criu_log.h"

#include "base/text.h"

#define LONGEST_CAUSE 400

/* Errors that CRIU logs and then goes on from. */
static const char *const harmless[] = {
	"Can't setup RLIMIT_NOFILE",
	"Unable to open directory /usr/lib/criu",
	"Can't get timens_offsets",
};

static const struct {
	const char *sign;
	const char *meaning;
} meanings[] = {
	{"No space left on device", "the disk is full"},
	{"Disk quota exceeded", "the disk is full"},
	{" has bad size ", "a file has changed since the dump"},
	{" has bad build-ID ", "a file has changed since the dump"},
	{" has bad mode ", "a file has changed since the dump"},
	{" on restore: No such file", "a file has been removed since the dump"},
	{"Can't get rlimit",
	 "without CAP_SYS_RESOURCE, all processes need the same user and group"},
	{"unix: Unix socket ", "it was handed a socket from another network namespace"},
	{"io_uring", "a process holds an io_uring"},
	{"Connected TCP socket", "a TCP connection is open"},
	{"In-flight connection", "a TCP connection waits to be accepted"},
	{"file locks are hold", "a process holds a file lock"},
};

/* "(00.01) 7: Error (criu/file.c:12): MESSAGE" */
static const char *error_message(const char *line)
{
	const char *mark = strstr(line, "Error (");
	const char *message = mark ? strstr(mark, "): ") : NULL;

	if (!message)
		return NULL;
	for_each_in_array(text, harmless)
		if (strstr(message, *text))
			return NULL;
	return message + strlen("): ");
}

static const char *meaning_of(const char *message)
{
	for_each_in_array(entry, meanings)
		if (strstr(message, entry->sign))
			return entry->meaning;
	return NULL;
}

/* The first error is the cause, and the rest follow from it. */
const char *criu_log_cause(struct arena *arena, const char *log)
{
	for (const char *rest = log; *rest;) {
		size_t length = strcspn(rest, "\n");
		char line[LONGEST_CAUSE + 100] = "";

		memcpy(line, rest, length < sizeof(line) ? length : sizeof(line) - 1);
		rest += length + (rest[length] == '\n');
		/* These two say why; CRIU then only says that they failed. */
		bool from_tool = (text_after(line, "tar: ") || text_after(line, "gzip: ")) &&
				 !strstr(line, "warning");
		const char *message = from_tool ? line : error_message(line);
		if (!message)
			continue;
		const char *meaning = meaning_of(message);
		return arena_printf(arena, "%s%s%.*s", meaning ?: "", meaning ? ": " : "",
				    LONGEST_CAUSE, message);
	}
	return NULL;
}
