/* E2B's code interpreter: cells, whose output is sent as it comes, and their contexts. */
#include "base/clock.h"
#include "base/number.h"
#include "sandbox/call/verdict.h"
#include "server/front/e2b/e2b.h"

struct code_message {
	const char *code, *context, *language, *folder;
	string_map variables;
};

#define FIELD(...) SCHEMA_FIELD(struct code_message, __VA_ARGS__)
STRUCT_SCHEMA(message_schema, struct code_message) = {
	FIELD(code, "code", schema_string),
	FIELD(context, "context_id", schema_string),
	FIELD(language, "language", schema_string),
	FIELD(folder, "cwd", schema_string),
	FIELD(variables, "env_vars", schema_string_map),
	{},
};

static const struct string_pair formats[] = {
	{"text/plain", "text"},	       {"text/html", "html"},
	{"text/markdown", "markdown"}, {"image/svg+xml", "svg"},
	{"image/png", "png"},	       {"image/jpeg", "jpeg"},
	{"application/pdf", "pdf"},    {"text/latex", "latex"},
	{"application/json", "json"},  {"application/javascript", "javascript"},
};

static void release(void *output)
{
	output_close(output);
}

static struct json *new_event(struct arena *arena, const char *type)
{
	return rpc_wrap(arena, "type", json_add_text(arena, NULL, NULL, type));
}

/* In ASCII, since the SDK decodes each piece that it reads by itself, and would split a character.
 */
static void add_line(struct buffer *out, const struct json *event)
{
	auto_buffer struct buffer text = {};
	uint32_t letter;

	json_write(event, JSON_COMPACT, &text);
	for (size_t at = 0, length; at < text.size; at += length) {
		for (length = 0; at + length < text.size && !(text.bytes[at + length] & 0x80);)
			length++;
		buffer_add(out, text.bytes + at, length);
		if (length || !(length = utf8_decode(text.bytes + at, text.size - at, &letter)))
			length += !length;
		else if (letter > 0xffff)
			buffer_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (letter >> 10),
				      0xdc00 + (letter & 0x3ff));
		else
			buffer_printf(out, "\\u%04x", letter);
	}
}

static void add_output(struct buffer *out, int stream, const char *bytes, size_t size)
{
	auto_arena struct arena arena = {};
	struct json *event = new_event(&arena, stream ? "stderr" : "stdout");

	json_add_bytes(&arena, event, "text", bytes, size);
	json_add_signed(&arena, event, "timestamp", clock_wall_ms() * 1000000);
	if (size)
		add_line(out, event);
}

static void add_note(struct buffer *out, const char *note)
{
	auto_buffer struct buffer line = {};

	buffer_printf(&line, "runcage: %s\n", note);
	add_output(out, 1, line.bytes, line.size);
}

static void add_result(struct arena *arena, struct buffer *out, struct json *bundle, bool is_main)
{
	struct json *event = new_event(arena, "result"), *extra = NULL;

	json_add_bool(arena, event, "is_main_result", is_main);
	for (struct json *form = bundle->first, *next; form; form = next) {
		const char *key = string_map_get(&(string_map){(void *)formats, COUNT_OF(formats)},
						 form->key);
		next = form->next;
		form->next = NULL;
		/* E2B shows a string without its quotes. */
		if (text_is(key, "text") && form->type == JSON_STRING && form->size > 1 &&
		    strchr("'\"", *form->text) && form->text[form->size - 1] == *form->text)
			*form = (struct json){JSON_STRING, .size = form->size - 2,
					      .text = form->text + 1};
		if (!key && !extra)
			extra = json_add(arena, event, "extra", JSON_OBJECT);
		json_attach(key ? event : extra, key ?: form->key, form);
	}
	add_line(out, event);
}

static void add_error(struct arena *arena, struct buffer *out, const char *name, const char *value,
		      const char *traceback)
{
	struct json *event = new_event(arena, "error");

	json_add_text(arena, event, "name", name);
	json_add_text(arena, event, "value", value ?: "");
	json_add_text(arena, event, "traceback", traceback ?: "");
	add_line(out, event);
}

static void add_verdict(struct arena *arena, struct buffer *out, const struct packet *verdict)
{
	const char *error = packet_text(verdict, FIELD_REPLY + REPLY_ERROR_TYPE);
	const char *why = packet_text(verdict, FIELD_EXPLANATION);
	const char *counted = packet_text(verdict, FIELD_REPLY + REPLY_COUNT);
	bool is_late = packet_number(verdict, FIELD_STATUS) == VERDICT_TIMEOUT;
	bool has_ended = !packet_text(verdict, FIELD_REPLY + REPLY_OUTPUTS);
	struct json *outputs = verdict_outputs(arena, verdict),
		    *count = new_event(arena, "number_of_executions");
	uint64_t number;

	if (counted && parse_unsigned(counted, UINT32_MAX, &number) == 0) {
		json_add_unsigned(arena, count, "execution_count", number);
		add_line(out, count);
	}
	for (struct json *bundle = outputs ? outputs->first : NULL; bundle; bundle = bundle->next)
		add_result(arena, out, bundle,
			   !bundle->next && packet_text(verdict, FIELD_REPLY + REPLY_RESULT));
	if (!has_ended && (!outputs || packet_text(verdict, FIELD_REPLY + REPLY_IS_CUT)))
		add_note(out, "some results were too large, and are left out");
	if (!has_ended && packet_number(verdict, FIELD_STATE_LOST))
		add_note(out, "the context had ended, so its earlier variables are lost");
	if (is_late || has_ended)
		add_error(arena, out, is_late ? "TimeoutError" : "ContextEnded",
			  why ?: "the context has ended, and its variables are lost", NULL);
	else if (error)
		add_error(arena, out, error,
			  packet_text(verdict, FIELD_REPLY + REPLY_ERROR_MESSAGE),
			  packet_text(verdict, FIELD_REPLY + REPLY_TRACEBACK));
}

static int produce(struct http_request *request, struct buffer *out)
{
	struct output *output = request->state;
	auto_packet struct packet verdict = {};
	struct error err;
	int stream = output_read(output, &request->link, NO_DEADLINE, &err);

	for (int i = 0; i < 2; i++) {
		struct buffer *bytes = &output->bytes[i];
		size_t whole =
			bytes->size -
			(stream == OUTPUT_END ? 0 : utf8_unfinished(bytes->bytes, bytes->size));
		add_output(out, i, buffer_text(bytes), whole);
		buffer_consume(bytes, whole);
	}
	if (stream >= 0 && stream != OUTPUT_END)
		return 1;
	if (stream < 0 || link_receive(&request->link, &verdict, NULL, &err) < 0)
		add_error(&request->arena, out, "SandboxError", err.message, NULL);
	else
		add_verdict(&request->arena, out, &verdict);
	add_line(out, new_event(&request->arena, "end_of_execution"));
	return 0;
}

/* Of the refusals here, the SDK shows the text only with a 404. A missing kernel says what to do.
 */
static int show_refusal(int result, struct error *err)
{
	return result == -EINVAL ? (err->code = -ENOENT) : result;
}

static int run(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_CALL}, begun = {};
	struct code_message message = {};

	if (request_read_json(request, &message_schema, &message, err) < 0 ||
	    order_add_variables(&order, &message.variables, err) < 0)
		return err->code;
	if (!message.code)
		return refuse(err, "the request has no code");
	packet_add_text(&order, FIELD_CODE, message.code);
	packet_add_text(&order, FIELD_CONTEXT, message.context);
	packet_add_text(&order, FIELD_LANGUAGE, message.language);
	struct output *output = request_make_state(request, sizeof(*output), release);
	if (output_open(output, &request->link, &order, err) < 0 ||
	    show_refusal(link_receive(&request->link, &begun, NULL, err), err) < 0)
		return err->code;
	if (begun.kind != ANSWER_BEGUN)
		return fail_saying(err, -EACCES, "%s",
				   packet_text(&begun, FIELD_EXPLANATION) ?: "");
	return respond_by_producing(request, "application/x-ndjson", produce);
}

static struct json *context_to_json(struct arena *arena, const struct packet *context)
{
	struct json *object = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_text(arena, object, "id", packet_text(context, FIELD_CONTEXT));
	json_add_text(arena, object, "language", packet_text(context, FIELD_LANGUAGE));
	json_add_text(arena, object, "cwd", packet_text(context, FIELD_FOLDER));
	return object;
}

static int list(struct http_request *request, struct error *err)
{
	struct json *contexts = json_add(&request->arena, NULL, NULL, JSON_ARRAY);
	auto_packet struct packet answer = {};

	if (request_ask(request, &(struct packet){ORDER_LIST_CONTEXTS}, &answer, err) < 0)
		return err->code;
	const packet_array items = answer_items(&request->arena, &answer);
	for_each(item, items)
		json_attach(contexts, NULL, context_to_json(&request->arena, item));
	return respond_json(request, MHD_HTTP_OK, contexts);
}

static int add(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_ADD_CONTEXT}, answer = {};
	struct code_message message = {};

	if (request_read_json(request, &message_schema, &message, err) < 0)
		return err->code;
	packet_add_text(&order, FIELD_LANGUAGE, message.language);
	packet_add_text(&order, FIELD_FOLDER, message.folder);
	return show_refusal(request_ask(request, &order, &answer, err), err)
		       ?: respond_json(request, MHD_HTTP_OK,
				       context_to_json(&request->arena, &answer));
}

static int change(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {
		text_is(request->method, "DELETE") ? ORDER_REMOVE_CONTEXT : ORDER_RESTART_CONTEXT};

	packet_add_text(&order, FIELD_CONTEXT, request->argument);
	return request_ask(request, &order, NULL, err) ?: rpc_respond(request, NULL, NULL);
}

const struct action run_code = {run, .limit = MAX_CODE_BYTES}, list_contexts = {list},
		    add_context = {add}, restart_context = {change}, remove_context = {change};
