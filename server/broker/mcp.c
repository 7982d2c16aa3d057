/* runcage mcp: one session, for as long as its client keeps the standard input open. */
#include "cli/session.h"
#include "server/broker/server.h"
#include "server/order.h"

int mcp_run(const struct invocation *call, struct error *err)
{
	const struct session_options *options = call->options;
	const struct session_address address = {
		call->global->root,
		arena_printf(call->arena, "%.12s", sandbox_new_id(call->arena, "mcp")),
		call->global->criu};
	const struct server server = {call, .only = address.id};
	struct front_launch front = {
		split_words(call->arena, "runcage-front mcp"),
		{{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, -1}, FRONT_FD_BROKER + 1}};
	struct sandbox_request request = sandbox_request_for(call);
	struct error later;

	if (options->sandbox.json)
		return refuse(err, "--json: the standard output is MCP's");
	request.create.id = address.id;
	auto_dismiss int guard = sandbox_guard(address.root, address.id, err);
	if (guard < 0 || check_beside_snapshot(call->arena, session_open_specs, options, err) < 0 ||
	    session_open(call->arena, &request, options, address.criu, err) < 0)
		return err->code;
	int result = broker_run(&server, &front, err);
	int closed = session_close(call->arena, &address, &(struct file_report){}, &later);
	/* Its lifetime may have ended it. */
	if (closed < 0 && closed != -ENOENT && result == 0) {
		*err = later;
		return closed;
	}
	return result;
}
