/* Keeps two lines of it, however much there is. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pump.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define LINE_SIZE 200
#define PANIC "Kernel panic"

static struct pump pump;
static char line[LINE_SIZE], last[LINE_SIZE], panic[LINE_SIZE];
static size_t length;

static void end_line(void)
{
	line[length] = '\0';
	const char *start = strstr(line, PANIC) ?: strstr(line, AGENT_GIVES_UP);
	if (start && !*panic)
		memcpy(panic, start, strlen(start) + 1);
	if (length)
		memcpy(last, line, sizeof(last));
	length = 0;
}

static void take_bytes(void *unused, const char *bytes, size_t size)
{
	(void)unused;
	for (size_t i = 0; i < size; i++)
		if (bytes[i] == '\n')
			end_line();
		else if (bytes[i] >= ' ' && bytes[i] <= '~' && length < LINE_SIZE - 1)
			line[length++] = bytes[i];
}

int console_open(void)
{
	int ends[2];

	pump_stop(&pump);
	*last = *panic = '\0';
	length = 0;
	/* Nobody waits for it to be read. */
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return or_errno(-1);
	pump = (struct pump){take_bytes};
	pump_start(&pump, ends[0], -1);
	return ends[1];
}

const char *console_panic(void)
{
	pump_flush(&pump);
	return panic;
}

const char *console_last_line(void)
{
	pump_flush(&pump);
	return last;
}
