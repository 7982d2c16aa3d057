/* The start protocol of containerd 2.3: one message on standard input, and one as the answer. */

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "shim/commands.h"
#include "shim/ttrpc.h"
#include "shim/wire/task.pb-c.h"

#define INPUT_WITHIN_MS 5000
#define TASK_SERVICE_VERSION 2

static bool agrees(const char *flag, const char *field)
{
	return *field && (!flag || text_is(flag, field));
}

void bootstrap_read(struct arena *arena, struct shim_arguments *arguments)
{
	auto_buffer struct buffer input = {};

	if (isatty(STDIN_FILENO) ||
	    wait_readable(STDIN_FILENO, clock_now_ms() + INPUT_WITHIN_MS) < 0 ||
	    read_all(STDIN_FILENO, TTRPC_MAX_BYTES, &input) < 0)
		return;
	const Wire__BootstrapParams *params =
		message_unpack(arena, &wire__bootstrap_params__descriptor,
			       (ProtobufCBinaryData){input.size, (uint8_t *)input.bytes});
	/* The runtime's options, which an older containerd sends, parse as this message too. */
	if (!params || !agrees(arguments->id, params->id) ||
	    !agrees(arguments->namespace, params->namespace_name))
		return;
	arguments->is_bootstrapped = true;
	arguments->id = params->id;
	arguments->namespace = params->namespace_name;
	arguments->address = arguments->address ?: params->address;
	arguments->events_address =
		text_or_null(params->events_address) ?: arguments->events_address;
}

ProtobufCBinaryData bootstrap_answer(struct arena *arena, const struct shim_arguments *arguments,
				     const char *address)
{
	Wire__BootstrapResult result = WIRE__BOOTSTRAP_RESULT__INIT;

	if (!arguments->is_bootstrapped)
		return (ProtobufCBinaryData){strlen(address), (uint8_t *)wire_text(address)};
	result.version = TASK_SERVICE_VERSION;
	result.address = wire_text(address);
	result.protocol = "ttrpc";
	return message_pack(arena, &result.base);
}
