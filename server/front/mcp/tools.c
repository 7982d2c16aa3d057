/* The five tools. Each gives text, and a figure or a picture also comes as an image. */
#include <sys/stat.h>

#include "base/path.h"
#include "sandbox/call/verdict.h"
#include "server/front/file_tool.h"
#include "server/front/mcp/mcp.h"
#include "server/front/parse/envelope.h"

#define MAX_TEXT_FILE_BYTES (1 << 20)
#define MAX_IMAGE_BYTES (8 << 20)
#define MAX_LISTED 1000
/* Models write for bash, which a small image may lack. */
#define RUN_IN_SHELL "exec \"$(command -v bash || echo sh)\" -c \"$0\""

struct tool_call {
	struct arena *arena;
	struct link *link;
	const char *arguments[2];
	struct buffer text;
	struct json *images;
	bool has_failed;
};

static struct json *add_image(struct tool_call *call, const char *type)
{
	struct json *image = json_add(call->arena, call->images, NULL, JSON_OBJECT);

	json_add_text(call->arena, image, "type", "image");
	json_add_text(call->arena, image, "mimeType", type);
	return image;
}

/* Each part starts a line. */
static void add_text(struct tool_call *call, const char *title, const char *bytes, size_t size)
{
	struct buffer *text = &call->text;

	if (!bytes || !size)
		return;
	buffer_printf(text, "%s%s", text->size && text->bytes[text->size - 1] != '\n' ? "\n" : "",
		      title);
	buffer_add(text, bytes, size);
}

static void add_field(struct tool_call *call, const char *title, const struct packet *verdict,
		      int field)
{
	size_t size;
	const char *bytes = packet_bytes(verdict, field, &size);

	add_text(call, title, bytes, size);
}

static void add_note(struct tool_call *call, const char *note)
{
	add_text(call, "", note, strlen(note));
}

static void add_outputs(struct tool_call *call, const struct json *outputs)
{
	static const char *const types[] = {"image/png", "image/jpeg"};

	json_for_each(bundle, outputs) {
		const uint32_t before = call->images->size;
		for_each_in_array(type, types) {
			auto_buffer struct buffer bytes = {};
			const char *encoded = json_get_text(bundle, *type);
			if (encoded && call->images->size == before && base64_read(encoded, &bytes))
				json_add_base64(call->arena, add_image(call, *type), "data",
						bytes.bytes, bytes.size);
		}
		if (call->images->size == before)
			add_note(call, json_get_text(bundle, "text/plain") ?: "");
	}
}

static int run(struct tool_call *call, struct packet *order, struct error *err)
{
	auto_packet struct packet verdict = {};
	bool is_cell = packet_text(order, FIELD_CODE);

	if (link_ask(call->link, order, &verdict, err) < 0)
		return err->code;
	const struct json *outputs = verdict_outputs(call->arena, &verdict);
	int code = (int)packet_number(&verdict, FIELD_EXIT_CODE);
	add_field(call, "", &verdict, FIELD_STDOUT);
	add_field(call, "stderr:\n", &verdict, FIELD_STDERR);
	if (outputs)
		add_outputs(call, outputs);
	add_field(call, "", &verdict, FIELD_REPLY + REPLY_TRACEBACK);
	add_field(call, "runcage: ", &verdict, FIELD_EXPLANATION);
	add_field(call, "runcage: the network refused ", &verdict, FIELD_DENIED_HOSTS);
	if (code && !is_cell)
		add_note(call, arena_printf(call->arena, "exit status %d", code));
	if (packet_number(&verdict, FIELD_STATE_LOST))
		add_note(call, "runcage: the interpreter has ended, so earlier variables are lost");
	call->has_failed = code || packet_number(&verdict, FIELD_SIGNAL);
	return 0;
}

static int run_command(struct tool_call *call, struct error *err)
{
	const char *const words[] = {"sh", "-c", RUN_IN_SHELL, call->arguments[0]};
	struct packet order = {ORDER_CALL};

	for_each_in_array(word, words)
		packet_add_text(&order, FIELD_WORD, *word);
	return run(call, &order, err);
}

static int run_python(struct tool_call *call, struct error *err)
{
	struct packet order = {ORDER_CALL};

	packet_add_text(&order, FIELD_CODE, call->arguments[0]);
	packet_add_text(&order, FIELD_LANGUAGE, "python");
	return run(call, &order, err);
}

static int read_file(struct tool_call *call, struct error *err)
{
	const char *path = call->arguments[0];
	auto_close int tool = file_tool_open(call->link, NULL, err);
	auto_packet struct packet entry = {};
	auto_buffer struct buffer bytes = {};

	if (tool < 0 || file_tool_ask(tool, FILE_READ, path, &entry, err) < 0)
		return err->code;
	const uint64_t size = packet_number(&entry, FILE_SIZE);
	while (size <= MAX_IMAGE_BYTES && bytes.size < size) {
		ssize_t count = file_tool_read(tool, buffer_reserve(&bytes, size - bytes.size),
					       size - bytes.size);
		if (count < 0)
			return file_fail((int)count, path, err);
		buffer_commit(&bytes, count);
	}
	const char *type = text_after(bytes.bytes, "\x89PNG")	     ? "image/png"
			   : text_after(bytes.bytes, "\xff\xd8\xff") ? "image/jpeg"
								     : NULL;
	if (type)
		json_add_base64(call->arena, add_image(call, type), "data", bytes.bytes,
				bytes.size);
	else if (size > MAX_TEXT_FILE_BYTES || strlen(buffer_text(&bytes)) != size ||
		 !text_is_utf8(buffer_text(&bytes)))
		return refuse(
			err,
			"%.512s has %ju bytes, and is no UTF-8 text of up to 1M; use run_command for a part of it",
			path, (uintmax_t)size);
	else
		buffer_add(&call->text, buffer_text(&bytes), bytes.size);
	return 0;
}

static int write_file(struct tool_call *call, struct error *err)
{
	const char *path = call->arguments[0], *content = call->arguments[1];
	auto_close int tool = file_tool_open(call->link, NULL, err);
	auto_packet struct packet request = {FILE_WRITE}, entry = {};

	packet_add_text(&request, FILE_PATH, path);
	if (tool < 0 || file_tool_send(tool, &request, path, err) < 0 ||
	    file_tool_send_data(tool, content, strlen(content), path, err) < 0 ||
	    file_tool_send(tool, &(struct packet){FILE_DONE}, path, err) < 0 ||
	    file_tool_receive(tool, &entry, path, err) < 0)
		return err->code;
	buffer_printf(&call->text, "wrote %zu bytes to %s", strlen(content),
		      packet_text(&entry, FILE_PATH) ?: path);
	return 0;
}

static int list_files(struct tool_call *call, struct error *err)
{
	const char *path = call->arguments[0];
	auto_close int tool = file_tool_open(call->link, NULL, err);
	auto_packet struct packet entry = {};
	int result = tool < 0 ? tool : file_tool_ask(tool, FILE_LIST, path, &entry, err);
	char name[1024];

	for (int count = 0; result == 0 && entry.kind == FILE_ENTRY && count < MAX_LISTED;
	     count++) {
		text_printable(name, sizeof(name), path_last(packet_text(&entry, FILE_PATH) ?: ""));
		if (S_ISDIR(packet_number(&entry, FILE_MODE)))
			buffer_printf(&call->text, "%s/\n", name);
		else
			buffer_printf(&call->text, "%s\t%jd\n", name,
				      (intmax_t)packet_number(&entry, FILE_SIZE));
		result = file_tool_receive(tool, &entry, path, err);
	}
	if (result == 0 && entry.kind == FILE_ENTRY)
		add_note(call, "runcage: there are more");
	return result;
}

static const struct tool {
	const char *name, *description;
	int (*run)(struct tool_call *call, struct error *err);
	const char *parameters[2];
	/* For a first argument that may be left out. */
	const char *usual;
} tools[] = {
	{"run_command",
	 "Run a shell command in the sandbox. Files stay between calls.",
	 run_command,
	 {"command"}},
	{"run_python",
	 "Run Python in the sandbox, like a notebook cell: variables stay, the value of a last expression is shown, and figures come back as images.",
	 run_python,
	 {"code"}},
	{"read_file",
	 "Read a text file, or a PNG or JPEG picture, from the sandbox.",
	 read_file,
	 {"path"}},
	{"write_file",
	 "Write a text file in the sandbox, and make its folders.",
	 write_file,
	 {"path", "content"}},
	{"list_files",
	 "List a folder of the sandbox, with each file's size.",
	 list_files,
	 {"path"},
	 "."},
};

void mcp_list_tools(struct arena *arena, struct json *result)
{
	struct json *list = json_add(arena, result, "tools", JSON_ARRAY);

	for_each_in_array(tool, tools) {
		struct json *item = json_add(arena, list, NULL, JSON_OBJECT);
		json_add_text(arena, item, "name", tool->name);
		json_add_text(arena, item, "description", tool->description);
		struct json *schema = json_add(arena, item, "inputSchema", JSON_OBJECT);
		json_add_text(arena, schema, "type", "object");
		struct json *properties = json_add(arena, schema, "properties", JSON_OBJECT);
		struct json *required = json_add(arena, schema, "required", JSON_ARRAY);
		for (int i = 0; i < 2 && tool->parameters[i]; i++) {
			json_add_text(arena,
				      json_add(arena, properties, tool->parameters[i], JSON_OBJECT),
				      "type", "string");
			if (!tool->usual)
				json_add_text(arena, required, NULL, tool->parameters[i]);
		}
	}
}

static int use(struct mcp_exchange *exchange, const struct tool *tool, const struct json *arguments,
	       struct tool_call *call, struct error *err)
{
	for (int i = 0; i < 2 && tool->parameters[i]; i++)
		if (!(call->arguments[i] =
			      json_get_text(arguments, tool->parameters[i]) ?: tool->usual))
			return refuse(err, "%s needs the string \"%s\"", tool->name,
				      tool->parameters[i]);
	return exchange->prepare(exchange, err) ?: tool->run(call, err);
}

int mcp_call_tool(struct mcp_exchange *exchange, const struct json *parameters, struct json *result,
		  struct error *err)
{
	const char *name = json_get_text(parameters, "name") ?: "";
	struct arena *arena = exchange->arena;
	struct tool_call call = {arena, exchange->link,
				 .images = json_add(arena, NULL, NULL, JSON_ARRAY)};
	const struct tool *tool = tools;

	while (!text_is(tool->name, name))
		if (++tool == tools + COUNT_OF(tools))
			return refuse(err, "there is no tool \"%.64s\"", name);
	if (use(exchange, tool, json_get(parameters, "arguments"), &call, err) < 0) {
		call.has_failed = true;
		add_note(&call, err->message);
	}
	if (call.text.size || !call.images->size) {
		struct json *text = json_add(arena, NULL, NULL, JSON_OBJECT);
		json_add_text(arena, text, "type", "text");
		json_add_bytes(arena, text, "text",
			       arena_copy(arena, buffer_text(&call.text), call.text.size),
			       call.text.size);
		/* Ahead of the images. */
		text->next = call.images->first;
		call.images->first = text;
	}
	json_attach(result, "content", call.images);
	json_add_bool(arena, result, "isError", call.has_failed);
	buffer_release(&call.text);
	return 0;
}
