/* QMP: a line of JSON asks, and one answers. Events come in between, and are passed over. */
#include <unistd.h>

#include "base/file.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define ANSWER_WITHIN_MS 30000
#define MAX_LINE (64 << 10)

static struct buffer received;

static int read_line(struct arena *arena, int64_t deadline, struct json **line, struct error *err)
{
	const char *end;

	while (!(end = memchr(buffer_text(&received), '\n', received.size))) {
		int result = received.size > MAX_LINE ? -EMSGSIZE
						      : wait_readable(machine.monitor, deadline);
		int size = result
				   ?: or_errno(read(machine.monitor,
						    buffer_reserve(&received, 4096), 4096));
		if (size <= 0)
			return fail(err, size ?: -EPIPE, "hear from QEMU");
		buffer_commit(&received, size);
	}
	size_t size = end + 1 - received.bytes;
	int result = json_parse(arena, "QEMU's answer", received.bytes, size, line, err);
	buffer_consume(&received, size);
	return result;
}

int qmp_call(struct arena *arena, const char *command, const char *arguments, int fd,
	     const struct json **result, struct error *err)
{
	const char *request =
		arena_printf(arena, "{\"execute\":\"%s\",\"arguments\":%s}\n", command, arguments);
	int64_t deadline = clock_now_ms() + ANSWER_WITHIN_MS;
	int sent = send_with_fds(machine.monitor, request, strlen(request), &fd, fd >= 0);
	struct json *line = NULL;

	if (sent < 0)
		return fail(err, sent, "ask QEMU for %s", command);
	while (!json_get(line, "return")) {
		if (clock_now_ms() >= deadline)
			return fail(err, -ETIMEDOUT, "hear from QEMU");
		if (read_line(arena, deadline, &line, err) < 0)
			return err->code;
		const char *refusal = json_get_text(json_get(line, "error"), "desc");
		if (refusal)
			return fail_saying(err, -EIO, "QEMU: %s", refusal);
	}
	if (result)
		*result = json_get(line, "return");
	return 0;
}

int qmp_greet(struct error *err)
{
	static pid_t greeted;
	auto_arena struct arena arena = {};

	if (greeted == machine.qemu)
		return 0;
	greeted = machine.qemu;
	buffer_release(&received);
	return qmp_call(&arena, "qmp_capabilities", "{}", -1, NULL, err);
}
