#include "runtime/tiers/gvisor/reports.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

int report_find_crash(char *text, const void *unused, struct error *err)
{
	(void)unused;
	for (char *line; (line = strsep(&text, "\n"));)
		if (text_after(line, "panic: ") || text_after(line, "fatal error: ") ||
		    text_after(line, "SIG"))
			return fail_saying(err, GVISOR_CRASHED, "gVisor crashed: %.200s", line);
	return 0;
}

static int reword(const char *said, struct error *err)
{
	static const char dead_file[] = "gofer.dentry(\"";
	const char *name = strstr(said, dead_file);

	if (name && strstr(name, "deleted and invalidated")) {
		name += strlen(dead_file);
		return fail_saying(err, -EBUSY, "it still uses the deleted file %.*s",
				   (int)strcspn(name, "\""), name);
	}
	if (strstr(said, "host.inode is not savable"))
		return fail_saying(err, -EBUSY, "a stream to the host is still open");
	/* A stack follows the first line. */
	return fail_saying(err, -ECHILD, "runsc: %.*s", (int)strcspn(said, "\n"), said);
}

int report_find_failure(char *text, const void *unused, struct error *err)
{
	auto_arena struct arena arena = {};
	struct json *entry;

	(void)unused;
	if (json_parse(&arena, "runsc's log", text, strcspn(text, "\n"), &entry, err) < 0)
		return 0;
	const char *said = json_get_text(entry, "msg");
	return said ? reword(said, err) : 0;
}

/* A line is JSON, in whose strings every quote is escaped, so the workload cannot imitate a key. */
static int64_t number_after(const char *line, const char *key)
{
	const char *found = strstr(line, key);

	return found ? strtoll(found + strlen(key), NULL, 10) : -1;
}

/*
 * A restore kills all that descends from an `exec`, and nothing tells which processes do. Such a
 * family is headed by a process without a parent, or by an orphan in a session of its own.
 */
static int check_process(const char *line, int64_t first_exec, struct error *err)
{
	int64_t pid = number_after(line, "\"pid\":"), parent = number_after(line, "\"ppid\":");

	if (pid > 1 && parent == 0)
		return fail_saying(err, -EBUSY, "its process %" PRId64 " is from an exec", pid);
	if (parent == 1 && number_after(line, "\"sid\":") != 1 &&
	    number_after(line, "\"clone_ts\":") >= first_exec)
		return fail_saying(
			err, -EBUSY,
			"its process %" PRId64
			" may have been left by an exec, and gVisor would not restore it",
			pid);
	return 0;
}

int report_find_entered_process(char *text, const void *first_exec, struct error *err)
{
	for (char *line; (line = strsep(&text, "\n"));)
		if (check_process(line, *(const int64_t *)first_exec, err) < 0)
			return err->code;
	return 0;
}
