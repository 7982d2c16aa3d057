/* Finds in CRIU's log why it failed. */
#include <limits.h>

#include "runtime/checkpoint/criu.h"

#define LONGEST_CAUSE 400

/* Errors that CRIU logs and then goes on from. */
static const char *const harmless[] = {
	"Can't setup RLIMIT_NOFILE",
	"Unable to open directory /usr/lib/criu",
	"Can't get timens_offsets",
};

#define PASSING (-EIO)

/* The first that matches counts. */
static const struct cause {
	const char *sign;
	int code;
	const char *meaning;
} causes[] = {
	{"No space left on device", PASSING, "the disk is full"},
	{"Disk quota exceeded", PASSING, "the disk is full"},
	{"Too many open files", PASSING},
	{"Cannot allocate memory", PASSING},
	{"Resource temporarily unavailable", PASSING},
	{"Address already in use", PASSING},
	{"Input/output error", PASSING},
	{"execvp(", PASSING, "a program that it needs is missing"},
	{"Cannot exec", PASSING, "a program that it needs is missing"},
	{" has bad size ", RESTORE_HOPELESS, "a file has changed since the dump"},
	{" has bad build-ID", RESTORE_HOPELESS, "a file has changed since the dump"},
	{" has bad mode ", RESTORE_HOPELESS, "a file has changed since the dump"},
	{" on restore: No such file", RESTORE_HOPELESS, "a file has been removed since the dump"},
	{"Not a directory", RESTORE_HOPELESS},
	{"File name too long", RESTORE_HOPELESS},
	{"Magic doesn't match", RESTORE_HOPELESS, "the image is damaged"},
	{"magic doesn't match", RESTORE_HOPELESS, "the image is damaged"},
	{"Unexpected EOF", RESTORE_HOPELESS, "the image is damaged"},
	{"Failed parsing object", RESTORE_HOPELESS, "the image is damaged"},
	{"gzip: stdin: ", RESTORE_HOPELESS, "the image is damaged"},
	/* The rest come from a dump. */
	{"Can't get rlimit", PASSING,
	 "without CAP_SYS_RESOURCE, all processes need the same user and group"},
	{"unix: Unix socket ", PASSING, "it was handed a socket from another network namespace"},
	{"io_uring", PASSING, "a process holds an io_uring"},
	{"Connected TCP socket", PASSING, "a TCP connection is open"},
	{"In-flight connection", PASSING, "a TCP connection waits to be accepted"},
	{"file locks are hold", PASSING, "a process holds a file lock"},
	{"Can't lookup mount", PASSING,
	 "a process holds a file from outside its mounts, such as one renamed or replaced while it hibernated"},
	{"", RESTORE_DOUBTFUL},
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

/* The first error is the cause, and the rest follow from it. */
const char *criu_log_cause(struct arena *arena, const char *log, int *code)
{
	for (const char *rest = log; *rest;) {
		size_t length = strcspn(rest, "\n");
		char line[2 * PATH_MAX] = "";

		memcpy(line, rest, length < sizeof(line) ? length : sizeof(line) - 1);
		rest += length + (rest[length] == '\n');
		/* These two say why; CRIU then only says that they failed. */
		bool from_tool = (text_after(line, "tar: ") || text_after(line, "tar (child): ") ||
				  text_after(line, "gzip: ")) &&
				 !strstr(line, "warning");
		const char *message = from_tool ? line : error_message(line);
		if (!message)
			continue;
		const struct cause *cause = causes;
		while (!strstr(message, cause->sign))
			cause++;
		const char *meaning = cause->meaning;
		*code = cause->code;
		return arena_printf(arena, "%s%s%.*s", meaning ?: "", meaning ? ": " : "",
				    LONGEST_CAUSE, message);
	}
	return NULL;
}
