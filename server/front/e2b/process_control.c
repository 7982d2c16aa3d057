/* What is done to a process that runs: its input, its terminal, signals, and the list of them. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "sandbox/root/root.h"
#include "sandbox/stream/options.h"
#include "server/front/e2b/process_message.h"

#define PROCESS(...) SCHEMA_FIELD(struct process_part, __VA_ARGS__)
STRUCT_SCHEMA(process_schema, struct process_part) = {
	PROCESS(program, "cmd", schema_string),
	PROCESS(arguments, "args", schema_string_list),
	PROCESS(variables, "envs", schema_string_map),
	PROCESS(folder, "cwd", schema_string),
	PROCESS(pid, "pid", schema_u32),
	PROCESS(tag, "tag", schema_string),
	{},
};

STRUCT_SCHEMA(size_schema, struct size_part) = {
	SCHEMA_FIELD(struct size_part, rows, "rows", schema_u16),
	SCHEMA_FIELD(struct size_part, columns, "cols", schema_u16),
	{},
};

STRUCT_SCHEMA(terminal_schema, struct terminal_part) = {
	SCHEMA_FIELD(struct terminal_part, size, "size", size_schema),
	{},
};

STRUCT_SCHEMA(input_schema, struct input_part) = {
	SCHEMA_FIELD(struct input_part, bytes, "stdin", schema_string),
	SCHEMA_FIELD(struct input_part, bytes, "pty", schema_string),
	{},
};

#define FIELD(...) SCHEMA_FIELD(struct process_message, __VA_ARGS__)
static const struct schema_field fields[] = {
	FIELD(process, "process", process_schema),
	FIELD(has_input, "stdin", schema_optional_bool),
	FIELD(terminal, "pty", SCHEMA_POINTER(terminal_schema)),
	FIELD(input, "input", input_schema),
	FIELD(signal, "signal", schema_string),
	FIELD(start, "start", SCHEMA_POINTER(process_message_schema)),
	FIELD(data, "data", SCHEMA_POINTER(process_message_schema)),
	{},
};
const struct schema process_message_schema = SCHEMA_STRUCT(struct process_message, fields);

int order_add_process(struct packet *order, const struct process_message *message,
		      struct error *err)
{
	char pid[16];

	if (message->process.tag)
		return fail_saying(err, -EOPNOTSUPP,
				   "a process is named by its pid, and not by a tag");
	snprintf(pid, sizeof(pid), "%u", message->process.pid);
	packet_add_text(order, FIELD_JOB, pid);
	if (message->terminal) {
		packet_add_number(order, FIELD_ROWS, message->terminal->size.rows);
		packet_add_number(order, FIELD_COLUMNS, message->terminal->size.columns);
	}
	return 0;
}

int process_fail(const struct process_message *message, struct error *err)
{
	if (err->code == -ENOENT || err->code == -ESRCH)
		return fail_saying(err, -ENOENT, "there is no process with pid %u",
				   message->process.pid);
	if (err->code == -EPIPE)
		return fail_saying(err, -EPIPE, "the input of process %u is not open",
				   message->process.pid);
	return err->code;
}

/* A file, so that the input need not be written while the answer is awaited. */
static int open_input(const char *encoded, struct error *err)
{
	auto_buffer struct buffer bytes = {};

	if (!base64_read(encoded ?: "", &bytes))
		return refuse(err, "the input is not in base64");
	auto_close int file = or_errno(memfd_create("input", MFD_CLOEXEC));
	int result = file < 0 ? file
			      : write_all(file, bytes.bytes, bytes.size) ?: or_errno(lseek(file, 0, SEEK_SET));
	return result < 0 ? fail(err, result, "keep the input") : take_fd(&file);
}

static int control(struct http_request *request, const struct process_message *message,
		   enum job_action action, struct error *err)
{
	auto_packet struct packet order = {ORDER_CONTROL_JOB}, answer = {};
	auto_fd_list struct fd_list input = {};

	packet_add_number(&order, FIELD_ACTION, action);
	if (action == JOB_FEED &&
	    (input.fds[input.count++] = open_input(message->input.bytes, err)) < 0)
		return err->code;
	if (order_add_process(&order, message, err) < 0 ||
	    link_send(&request->link, &order, &input, err) < 0 ||
	    link_receive(&request->link, &answer, NULL, err) < 0)
		return process_fail(message, err);
	return 0;
}

static int control_once(struct http_request *request, enum job_action action, struct error *err)
{
	struct process_message message = {};

	return request_read_json(request, &process_message_schema, &message, err)
		       ?: control(request, &message, action, err) ?: rpc_respond(request, NULL, NULL);
}

static int feed(struct http_request *request, struct error *err)
{
	return control_once(request, JOB_FEED, err);
}

static int end_input(struct http_request *request, struct error *err)
{
	return control_once(request, JOB_END_INPUT, err);
}

static int resize(struct http_request *request, struct error *err)
{
	return control_once(request, JOB_RESIZE, err);
}

static int take_input(struct http_request *request, const char *bytes, size_t size,
		      struct error *err)
{
	uint32_t *pid = request->state ?: request_make_state(request, sizeof(*pid), NULL);

	buffer_add(&request->body, bytes, size);
	for (;;) {
		auto_arena struct arena arena = {};
		struct process_message message = {};
		struct json *root;
		int result = envelope_take(&arena, &request->body, 1 << 20, &root, err);
		if (result < 0 || !root)
			return result;
		if (schema_decode(&arena, "the message", &process_message_schema, root, &message,
				  err) < 0)
			return err->code;
		*pid = message.start ? message.start->process.pid : *pid;
		if (!message.data)
			continue;
		message.data->process.pid = *pid;
		if (control(request, message.data, JOB_FEED, err) < 0)
			return err->code;
	}
}

static int produce_nothing(struct http_request *request, struct buffer *out)
{
	envelope_add(out, 0, rpc_wrap(&request->arena, NULL, NULL));
	return rpc_end_stream(out, NULL);
}

static int end_stream(struct http_request *request, struct error *err)
{
	return request->body.size ? refuse(err, "the last message is cut short")
				  : rpc_respond_stream(request, produce_nothing);
}

static int signal_process(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_SIGNAL_JOB};
	struct process_message message = {};

	if (request_read_json(request, &process_message_schema, &message, err) < 0 ||
	    order_add_process(&order, &message, err) < 0)
		return err->code;
	if (!text_is(message.signal, "SIGNAL_SIGKILL") &&
	    !text_is(message.signal, "SIGNAL_SIGTERM"))
		return refuse(err, "signal is not SIGNAL_SIGKILL or SIGNAL_SIGTERM");
	packet_add_number(&order, FIELD_SIGNAL,
			  text_is(message.signal, "SIGNAL_SIGKILL") ? SIGKILL : SIGTERM);
	return request_ask(request, &order, NULL, err) < 0 ? process_fail(&message, err)
							   : rpc_respond(request, NULL, NULL);
}

static void add_process(struct arena *arena, struct json *list, const struct packet *job)
{
	const struct buffer text = {arena_copy(arena, job->body.bytes, job->body.size),
				    job->body.size};
	struct request_options options;

	/* A long one is cut short, and has what has been read by then. */
	request_options_read(arena, &text, &options);
	if (options.command.count && text_is(options.command.items[0], SANDBOX_INIT))
		return;
	struct json *process = json_add(arena, list, NULL, JSON_OBJECT);
	struct json *config = json_add(arena, process, "config", JSON_OBJECT);
	struct json *variables = json_add(arena, config, "envs", JSON_OBJECT);
	const size_t first = options.command.count > 0;
	string_map last = {};
	json_add_unsigned(arena, process, "pid", (uint32_t)job->kind);
	json_add_text(arena, config, "cmd", first ? options.command.items[0] : "");
	json_add_list(arena, config, "args",
		      &(string_list){first ? options.command.items + 1 : NULL,
				     options.command.count - first});
	if (options.folder)
		json_add_text(arena, config, "cwd", options.folder);
	for (size_t i = 0; i < options.variables.count && i < MAX_VARIABLES; i++) {
		char *value = (char *)options.variables.items[i], *name = strsep(&value, "=");
		string_map_set(arena, &last, name, value ?: "");
	}
	for_each(pair, last)
		json_add_text(arena, variables, pair->key, pair->value);
}

static int list(struct http_request *request, struct error *err)
{
	struct json *processes = json_add(&request->arena, NULL, NULL, JSON_ARRAY);
	auto_packet struct packet answer = {}, job = {};
	auto_buffer struct buffer packets = {};
	size_t size;

	if (request_ask(request, &(struct packet){ORDER_LIST_JOBS}, &answer, err) < 0)
		return err->code;
	const char *bytes = packet_bytes(&answer, FIELD_ITEM, &size);
	buffer_add(&packets, bytes ?: "", size);
	for (int i = 0; i < MAX_RUNNING_JOBS && packet_take(&packets, 1 << 16, &job) > 0; i++)
		add_process(&request->arena, processes, &job);
	return rpc_respond(request, "processes", processes);
}

const struct action list_processes = {list}, send_input = {feed, .limit = MAX_CODE_BYTES},
		    stream_input = {end_stream, .take = take_input}, close_input = {end_input},
		    send_signal = {signal_process}, resize_terminal = {resize};
