/* /filesystem.Filesystem/, but for watching. */
#include "server/front/e2b/e2b.h"
#include "server/front/file_tool.h"

#define MAX_LIST_BYTES (32 << 20)

struct file_message {
	const char *path, *destination;
	uint32_t depth;
};

#define FIELD(...) SCHEMA_FIELD(struct file_message, __VA_ARGS__)
STRUCT_SCHEMA(message_schema, struct file_message) = {
	FIELD(path, "path", schema_string),
	FIELD(path, "source", schema_string),
	FIELD(destination, "destination", schema_string),
	FIELD(depth, "depth", schema_u32),
	{},
};

/* Returns the tool, which has been sent the request. */
static int begin(struct http_request *request, enum file_packet kind, const char **path,
		 struct error *err)
{
	struct file_message message = {""};
	auto_packet struct packet packet = {kind};

	if (request_read_json(request, &message_schema, &message, err) < 0)
		return err->code;
	*path = message.path;
	if (kind != FILE_LIST && kind != FILE_STAT &&
	    (!**path || (kind == FILE_MOVE && text_is_empty(message.destination))))
		return refuse(err, "the request has no path");
	packet_add_text(&packet, FILE_PATH, rpc_path(request, *path));
	packet_add_text(&packet, FILE_DESTINATION, rpc_path(request, message.destination ?: ""));
	packet_add_number(&packet, FILE_DEPTH, message.depth);
	auto_close int tool = file_tool_open(&request->link, rpc_user(request), err);
	return tool < 0 ? tool : file_tool_send(tool, &packet, *path, err) ?: take_fd(&tool);
}

static int ask(struct http_request *request, enum file_packet kind, struct error *err)
{
	auto_packet struct packet answer = {};
	const char *path = "";
	auto_close int tool = begin(request, kind, &path, err);

	if (tool < 0 || file_tool_receive(tool, &answer, path, err) < 0) {
		/* So that exists() says no to a path that leads through a file. */
		if (kind == FILE_STAT && err->code == -ENOTDIR)
			err->code = -ENOENT;
		return err->code;
	}
	return kind == FILE_REMOVE
		       ? rpc_respond(request, NULL, NULL)
		       : rpc_respond(request, "entry", entry_to_json(&request->arena, &answer));
}

static int look_at(struct http_request *request, struct error *err)
{
	return ask(request, FILE_STAT, err);
}

static int make(struct http_request *request, struct error *err)
{
	return ask(request, FILE_MAKE_FOLDER, err);
}

static int move(struct http_request *request, struct error *err)
{
	return ask(request, FILE_MOVE, err);
}

static int take_away(struct http_request *request, struct error *err)
{
	return ask(request, FILE_REMOVE, err);
}

/* Written entry by entry, since a tree would take many times the memory. */
static int list(struct http_request *request, struct error *err)
{
	auto_packet struct packet entry = {};
	auto_buffer struct buffer text = {};
	const char *path = "";
	auto_close int tool = begin(request, FILE_LIST, &path, err);

	buffer_add_text(&text, "{\"entries\":[");
	for (const char *comma = ""; text.size < MAX_LIST_BYTES; comma = ",") {
		auto_arena struct arena arena = {};
		if (tool < 0 || file_tool_receive(tool, &entry, path, err) < 0)
			return err->code;
		if (entry.kind != FILE_ENTRY) {
			buffer_add_text(&text, "]}\n");
			return respond_bytes(request, MHD_HTTP_OK, "application/json", &text);
		}
		buffer_add_text(&text, comma);
		json_write(entry_to_json(&arena, &entry), JSON_COMPACT, &text);
	}
	return fail_saying(err, -EFBIG, "%.512s has too many entries; ask for less depth", path);
}

const struct action stat_file = {look_at}, make_folder = {make}, move_file = {move},
		    remove_file = {take_away}, list_folder = {list};
