/* /files: a file's content, down and up, in constant memory. */
#include <ctype.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/path.h"
#include "server/front/e2b/e2b.h"
#include "server/front/file_tool.h"
#include "server/front/parse/multipart.h"

#define METADATA_PREFIX "X-Metadata-"
#define INFLATED_BYTES (64 << 10)
#define MAX_METADATA_BYTES 4096
#define MAX_FILES 10000
#define GZIP_ONLY (MAX_WBITS + 16)

struct transfer {
	struct http_request *request;
	int tool;
	/* Of a download. */
	uint64_t left;
	/* The file that is being written, or NULL, and those that have been. */
	const char *path;
	struct json *written;
	/* The FILE_ATTRIBUTEs of each. */
	struct packet metadata;
	bool is_multipart, is_gzip, has_inflated_all;
	struct multipart multipart;
	z_stream inflater;
};

static void release(void *state)
{
	struct transfer *transfer = state;

	close_fd(&transfer->tool);
	packet_release(&transfer->metadata);
	multipart_close(&transfer->multipart);
	if (transfer->is_gzip)
		inflateEnd(&transfer->inflater);
}

static int open_transfer(struct http_request *request, struct error *err)
{
	struct transfer *transfer = request_make_state(request, sizeof(*transfer), release);

	transfer->request = request;
	transfer->tool = file_tool_open(&request->link, rpc_user(request), err);
	return MIN(transfer->tool, 0);
}

static ssize_t read_content(struct http_request *request, char *bytes, size_t size)
{
	struct transfer *transfer = request->state;
	ssize_t count = transfer->left
				? file_tool_read(transfer->tool, bytes, MIN(size, transfer->left))
				: 0;

	transfer->left -= MAX(count, 0);
	return count;
}

static int send_file(struct http_request *request, struct error *err)
{
	const char *path = request_query(request, "path");
	auto_packet struct packet entry = {};

	if (text_is_empty(path))
		return refuse(err, "the request has no path");
	if (open_transfer(request, err) < 0)
		return err->code;
	struct transfer *transfer = request->state;
	if (file_tool_ask(transfer->tool, FILE_READ, rpc_path(request, path), &entry, err) < 0)
		return err->code;
	transfer->left = MAX(packet_number(&entry, FILE_SIZE), 0);
	respond_by_reading(request, MHD_HTTP_OK, transfer->left, read_content);
	/* A workload's file is never a page of this server's. */
	response_add_field(request, "Content-Type", "application/octet-stream");
	response_add_field(request, "X-Content-Type-Options", "nosniff");
	char *name = arena_printf(&request->arena, "%.200s", path_last(path));
	for (char *at = name; *at; at++)
		*at = (char)(isalnum((unsigned char)*at) || strchr(" .-", *at) ? *at : '_');
	response_add_field(request, "Content-Disposition",
			   arena_printf(&request->arena, "attachment; filename=\"%s\"", name));
	return 0;
}

/* A path in the query comes first, since that is the one that a signature covers. */
static int begin_file(void *context, const char *file_name, struct error *err)
{
	struct transfer *transfer = context;
	struct http_request *request = transfer->request;
	const char *named = request_query(request, "path");
	auto_packet struct packet packet = {FILE_WRITE};

	if (!file_name)
		return 0;
	if (text_is_empty(named) ? !*file_name : transfer->written->size)
		return refuse(err, "each file needs a path of its own");
	if (transfer->written->size == MAX_FILES)
		return fail_saying(err, -EFBIG, "the request has more than %d files", MAX_FILES);
	transfer->path = rpc_path(
		request, arena_string(&request->arena, text_is_empty(named) ? file_name : named));
	packet_add_text(&packet, FILE_PATH, transfer->path);
	buffer_add(&packet.body, buffer_text(&transfer->metadata.body),
		   transfer->metadata.body.size);
	return file_tool_send(transfer->tool, &packet, transfer->path, err);
}

static int write_file(void *context, const char *bytes, size_t size, struct error *err)
{
	const struct transfer *transfer = context;

	return transfer->path
		       ? file_tool_send_data(transfer->tool, bytes, size, transfer->path, err)
		       : 0;
}

static int end_file(void *context, struct error *err)
{
	struct transfer *transfer = context;
	struct arena *arena = &transfer->request->arena;
	auto_packet struct packet entry = {};

	if (!transfer->path)
		return 0;
	if (file_tool_send(transfer->tool, &(struct packet){FILE_DONE}, transfer->path, err) < 0 ||
	    file_tool_receive(transfer->tool, &entry, transfer->path, err) < 0)
		return err->code;
	const char *path = arena_printf(arena, "%.4096s", packet_text(&entry, FILE_PATH) ?: "");
	struct json *file = json_add(arena, transfer->written, NULL, JSON_OBJECT);
	json_add_text(arena, file, "name", path_last(path));
	json_add_text(arena, file, "type", "file");
	json_add_text(arena, file, "path", path);
	/* The request's own, so that the sandbox cannot make the answer grow. */
	add_file_metadata(arena, file, &transfer->metadata);
	transfer->path = NULL;
	return 0;
}

static void read_metadata(struct http_request *request, struct packet *metadata)
{
	const string_map fields = request_fields(request);
	const size_t skipped = strlen(METADATA_PREFIX);

	for_each(field, fields) {
		if (strncasecmp(field->key, METADATA_PREFIX, skipped) != 0)
			continue;
		char *text =
			arena_printf(&request->arena, "%s=%s", field->key + skipped, field->value);
		for (char *at = text; *at != '='; at++)
			*at = (char)tolower((unsigned char)*at);
		packet_add_text(metadata, FILE_ATTRIBUTE, text);
	}
}

static int begin_upload(struct http_request *request, struct error *err)
{
	const char *type = request_field(request, "Content-Type") ?: "";
	const char *encoding = request_field(request, "Content-Encoding") ?: "identity";

	if (!text_is(encoding, "gzip") && !text_is(encoding, "identity"))
		return refuse(err, "Content-Encoding is not gzip");
	if (open_transfer(request, err) < 0)
		return err->code;
	struct transfer *transfer = request->state;
	transfer->written = json_add(&request->arena, NULL, NULL, JSON_ARRAY);
	read_metadata(request, &transfer->metadata);
	if (transfer->metadata.body.size > MAX_METADATA_BYTES)
		return fail_saying(err, -EFBIG, "a file takes 4K of metadata");
	transfer->is_gzip = text_is(encoding, "gzip");
	if (transfer->is_gzip && inflateInit2(&transfer->inflater, GZIP_ONLY) != Z_OK)
		abort();
	transfer->is_multipart = strncasecmp(type, "multipart/", strlen("multipart/")) == 0;
	transfer->multipart = (struct multipart){begin_file, write_file, end_file, transfer};
	return transfer->is_multipart ? multipart_open(&transfer->multipart, type, err)
				      : begin_file(transfer, "", err);
}

static int take_plain(struct transfer *transfer, const char *bytes, size_t size, struct error *err)
{
	return transfer->is_multipart ? multipart_feed(&transfer->multipart, bytes, size, err)
				      : write_file(transfer, bytes, size, err);
}

static int take_gzip(struct transfer *transfer, const char *bytes, size_t size, struct error *err)
{
	z_stream *inflater = &transfer->inflater;
	char plain[INFLATED_BYTES];

	inflater->next_in = (Bytef *)bytes;
	inflater->avail_in = size;
	do {
		/* One member may follow another. */
		if (transfer->has_inflated_all)
			inflateReset(inflater);
		inflater->next_out = (Bytef *)plain;
		inflater->avail_out = sizeof(plain);
		int state = inflate(inflater, Z_NO_FLUSH);
		if (state != Z_OK && state != Z_STREAM_END && state != Z_BUF_ERROR)
			return refuse(err, "the body is not gzip");
		transfer->has_inflated_all = state == Z_STREAM_END;
		if (take_plain(transfer, plain, sizeof(plain) - inflater->avail_out, err) < 0)
			return err->code;
	} while (inflater->avail_in || (!inflater->avail_out && !transfer->has_inflated_all));
	return 0;
}

static int take(struct http_request *request, const char *bytes, size_t size, struct error *err)
{
	struct transfer *transfer = request->state;

	return (transfer->is_gzip ? take_gzip : take_plain)(transfer, bytes, size, err);
}

static int finish_upload(struct http_request *request, struct error *err)
{
	struct transfer *transfer = request->state;

	if (transfer->is_gzip && !transfer->has_inflated_all)
		return refuse(err, "the gzip body is cut short");
	return (transfer->is_multipart ? multipart_finish(&transfer->multipart, err)
				       : end_file(transfer, err))
		       ?: respond_json(request, MHD_HTTP_OK, transfer->written);
}

const struct action download = {send_file}, upload = {finish_upload, begin_upload, take};
