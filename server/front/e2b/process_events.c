/* Start and Connect. A process is a job, so it outlasts its client, the server and a pause. */
#include <string.h>

#include "sandbox/call/verdict.h"
#include "sandbox/stream/options.h"
#include "server/front/e2b/process_message.h"

struct following {
	struct output output;
	uint32_t pid;
	bool has_terminal, has_started;
};

static void release(void *state)
{
	struct following *following = state;

	output_close(&following->output);
}

static void add_event(struct arena *arena, struct buffer *out, const char *kind, struct json *event)
{
	envelope_add(out, 0, rpc_wrap(arena, "event", rpc_wrap(arena, kind, event)));
}

static int conclude(struct http_request *request, struct buffer *out)
{
	struct arena *arena = &request->arena;
	struct json *end = json_add(arena, NULL, NULL, JSON_OBJECT);
	auto_packet struct packet verdict = {};
	struct error err;

	if (link_receive(&request->link, &verdict, NULL, &err) < 0)
		return rpc_end_stream(out, &err);
	const char *why = packet_text(&verdict, FIELD_EXPLANATION);
	int signal = (int)packet_number(&verdict, FIELD_SIGNAL);
	int code = signal ? -1 : (int)packet_number(&verdict, FIELD_EXIT_CODE);
	if (packet_number(&verdict, FIELD_STATUS) == VERDICT_TIMEOUT) {
		(void)fail_saying(&err, -ETIMEDOUT, "the process was killed at its timeout");
		return rpc_end_stream(out, &err);
	}
	const char *status =
		signal ? arena_printf(arena, "signal: SIG%s", sigabbrev_np(signal) ?: "RT")
		       : arena_printf(arena, "exit status %d", code);
	json_add_signed(arena, end, "exitCode", code);
	json_add_bool(arena, end, "exited", !signal);
	json_add_text(arena, end, "status", status);
	if (code)
		json_add_text(arena, end, "error",
			      why ? arena_printf(arena, "%s (%s)", status, why) : status);
	add_event(arena, out, "end", end);
	return rpc_end_stream(out, NULL);
}

static int produce(struct http_request *request, struct buffer *out)
{
	struct following *following = request->state;
	auto_arena struct arena arena = {};
	struct json *event = json_add(&arena, NULL, NULL, JSON_OBJECT);
	struct error err;

	if (!following->has_started) {
		following->has_started = true;
		json_add_unsigned(&arena, event, "pid", following->pid);
		add_event(&arena, out, "start", event);
		return 1;
	}
	int stream = output_read(&following->output, &request->link, rpc_next_ping(request), &err);
	if (stream < 0 || stream == OUTPUT_END)
		return stream < 0 ? rpc_end_stream(out, &err) : conclude(request, out);
	if (stream != OUTPUT_NOTHING) {
		struct buffer *bytes = &following->output.bytes[stream];
		json_add_base64(&arena, event,
				following->has_terminal ? "pty"
				: stream		? "stderr"
							: "stdout",
				bytes->bytes, bytes->size);
		bytes->size = 0;
	}
	add_event(&arena, out, stream == OUTPUT_NOTHING ? "keepalive" : "data", event);
	return 1;
}

/* `order` starts the job or finds it, and sets the bookmark from which nothing is then missed. */
static int follow(struct http_request *request, struct packet *order, struct error *err)
{
	auto_packet struct packet job = {}, reading = {ORDER_READ_JOB};
	const uint32_t bookmark = new_bookmark();

	packet_add_number(order, FIELD_BOOKMARK, bookmark);
	if (request_ask(request, order, &job, err) < 0)
		return err->code;
	struct following *following = request_make_state(request, sizeof(*following), release);
	following->pid = packet_number(&job, FIELD_PID);
	following->has_terminal = packet_number(&job, FIELD_HAS_TERMINAL);
	packet_add_text(&reading, FIELD_JOB, packet_text(&job, FIELD_JOB));
	packet_add_number(&reading, FIELD_BOOKMARK, bookmark);
	packet_add_number(&reading, FIELD_FOLLOWS, true);
	return output_open(&following->output, &request->link, &reading, err)
		       ?: rpc_respond_stream(request, produce);
}

static int start(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_START_JOB};
	struct process_message message = {};
	const struct process_part *process = &message.process;

	if (rpc_read_envelope(request, &process_message_schema, &message, err) < 0 ||
	    order_add_variables(&order, &process->variables, err) < 0 ||
	    order_add_process(&order, &message, err) < 0)
		return rpc_fail_stream(request, err);
	const char *folder = text_is(process->folder, "~") ? "" : text_after(process->folder, "~/") ?: process->folder;
	packet_add_text(&order, FIELD_WORD, process->program);
	packet_add_list(&order, FIELD_WORD, &process->arguments);
	packet_add_text(&order, FIELD_FOLDER, text_is_empty(folder) ? NULL : folder);
	packet_add_text(&order, FIELD_USER, rpc_user(request));
	packet_add_number(&order, FIELD_TIMEOUT, rpc_timeout(request));
	packet_add_number(&order, FIELD_HAS_TERMINAL, message.terminal != NULL);
	packet_add_number(&order, FIELD_TAKES_INPUT,
			  message.terminal || !message.has_input.set || message.has_input.value);
	if (follow(request, &order, err) == 0)
		return 0;
	/* It is the folder that is missing, and not a process. */
	err->code = err->code == -ENOENT ? -EINVAL : err->code;
	return rpc_fail_stream(request, err);
}

static int attach(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_CONTROL_JOB};
	struct process_message message = {};

	packet_add_number(&order, FIELD_ACTION, JOB_MARK);
	if (rpc_read_envelope(request, &process_message_schema, &message, err) == 0 &&
	    order_add_process(&order, &message, err) == 0 && follow(request, &order, err) == 0)
		return 0;
	process_fail(&message, err);
	return rpc_fail_stream(request, err);
}

const struct action start_process = {start}, connect_process = {attach};
