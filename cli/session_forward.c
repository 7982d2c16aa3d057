/* runcage session forward: a session's ports on the host, for as long as this runs. */
#include <signal.h>

#include "cli/output.h"
#include "cli/session.h"
#include "sandbox/port/forward.h"

static int announce(struct arena *arena, const forwarded_ports *ports, struct error *err)
{
	auto_buffer struct buffer text = {};

	for_each(port, *ports)
		buffer_printf(&text, "%s -> %u\n", listener_name(arena, &port->listener),
			      port->listener.port);
	return print_text(&text, err);
}

static int run_forward(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);
	auto_port_target struct port_target target = NO_PORT_TARGET;
	forwarded_ports ports = {};

	for (size_t i = 1; i < call->arguments.count; i++)
		if (listener_parse(call->arena, call->arguments.items[i],
				   &array_push(call->arena, &ports)->listener, err) < 0)
			return err->code;
	if (port_target_open(call->arena, &address, &target, err) < 0)
		return err->code;
	for_each(port, ports)
		if ((port->socket = listener_open(call->arena, &port->listener, err)) < 0)
			return err->code;
	process_raise_file_limit();
	/* For good: they are this command's usual end, and it then exits with 0. */
	interrupts_hold();
	auto_close int stop = process_watch_interrupts();
	if (stop < 0)
		return fail(err, stop, "watch for signals");
	if (announce(call->arena, &ports, err) < 0)
		return err->code;
	/* A caller may have stopped reading once it had the addresses. */
	signal(SIGPIPE, SIG_IGN);
	int result = forward_run(&target, &ports, stop, err);
	if (result > 0)
		warning("session %s has ended", target.address.id);
	return result < 0 ? result : 0;
}

const struct command session_forward_command = {
	"forward",
	"ID [ADDRESS:]HOST_PORT:PORT...",
	"Carry TCP from the host to a session's ports",
	"Runs until the session ends or it is interrupted. ADDRESS is 127.0.0.1 by default, and a HOST_PORT of 0 picks a free one.",
	TAKING(2, ANY_NUMBER),
	.run = run_forward,
};
