#include <sys/param.h>

#include "server/front/request.h"

#define BLOCK_BYTES (256 << 10)
#define EVENT_BLOCK_BYTES 4096

static const struct failure {
	int code;
	unsigned status;
	/* In the Connect protocol. */
	const char *name;
} failures[] = {
	{-EIO, 500, "internal"},
	{-EINVAL, 400, "invalid_argument"},
	{-EISDIR, 400, "invalid_argument"},
	{-ENOTDIR, 400, "invalid_argument"},
	{-ENAMETOOLONG, 400, "invalid_argument"},
	{-ELOOP, 400, "invalid_argument"},
	{-ENOTTY, 400, "invalid_argument"},
	{-ENOTEMPTY, 409, "failed_precondition"},
	{-EPIPE, 409, "failed_precondition"},
	{NOT_AUTHENTICATED, 401, "unauthenticated"},
	{-EACCES, 403, "permission_denied"},
	{-EPERM, 403, "permission_denied"},
	{-EROFS, 403, "permission_denied"},
	{-ENOENT, 404, "not_found"},
	{-ESRCH, 404, "not_found"},
	{-EBADRQC, 405, "unimplemented"},
	{-EEXIST, 409, "already_exists"},
	{-EALREADY, 409, "already_exists"},
	{-EFBIG, 413, "resource_exhausted"},
	{-E2BIG, 413, "resource_exhausted"},
	{OVER_QUOTA, 429, "resource_exhausted"},
	{-EAGAIN, 429, "resource_exhausted"},
	{-EOPNOTSUPP, 501, "unimplemented"},
	{NO_SUCH_SANDBOX, 502, "unavailable"},
	{-ECONNABORTED, 502, "unavailable"},
	{-ECONNREFUSED, 502, "unavailable"},
	{SERVER_IS_FULL, 503, "unavailable"},
	{-ETIMEDOUT, 504, "deadline_exceeded"},
	{-ENOSPC, 507, "resource_exhausted"},
};

static const struct failure *failure_of(const struct error *err)
{
	for_each_in_array(failure, failures)
		if (failure->code == err->code)
			return failure;
	return failures;
}

struct json *failure_for_connect(struct arena *arena, const struct error *err)
{
	struct json *body = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_text(arena, body, "code", failure_of(err)->name);
	json_add_text(arena, body, "message", arena_string(arena, err->message));
	return body;
}

unsigned failure_describe(struct http_request *request, const struct error *err, struct json **body)
{
	struct arena *arena = &request->arena;
	unsigned status = failure_of(err)->status;

	/* Only of a call into the sandbox does the SDK take a 502 to mean that it is gone. */
	if (err->code == NO_SUCH_SANDBOX && !request->addressee.port)
		status = MHD_HTTP_NOT_FOUND;
	if (text_after(request->path, "/process.") || text_after(request->path, "/filesystem.")) {
		*body = failure_for_connect(arena, err);
		return status;
	}
	*body = json_add(arena, NULL, NULL, JSON_OBJECT);
	json_add_unsigned(arena, *body, "code", status);
	json_add_text(arena, *body, "message", arena_string(arena, err->message));
	return status;
}

static int respond(struct http_request *request, unsigned status, struct MHD_Response *response)
{
	if (!response)
		abort();
	if (request->response)
		MHD_destroy_response(request->response);
	request->status = status;
	request->response = response;
	return 0;
}

void response_add_field(struct http_request *request, const char *name, const char *value)
{
	MHD_add_response_header(request->response, name, value);
}

int respond_empty(struct http_request *request, unsigned status)
{
	return respond(request, status,
		       MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT));
}

int respond_bytes(struct http_request *request, unsigned status, const char *type,
		  const struct buffer *bytes)
{
	respond(request, status,
		MHD_create_response_from_buffer(bytes->size, bytes->bytes, MHD_RESPMEM_MUST_COPY));
	response_add_field(request, "Content-Type", type);
	return 0;
}

int respond_json(struct http_request *request, unsigned status, const struct json *value)
{
	auto_buffer struct buffer text = {};

	json_write(value, JSON_COMPACT, &text);
	return respond_bytes(request, status, "application/json", &text);
}

/* The client's clock runs only while the server waits for it. */
static ssize_t read_more(void *context, uint64_t position, char *bytes, size_t size)
{
	struct http_request *request = context;

	(void)position;
	connection_allow(request->connection, 0);
	ssize_t count = request->read(request, bytes, size);
	connection_allow(request->connection, STALL_MS);
	return count > 0    ? count
	       : count == 0 ? MHD_CONTENT_READER_END_OF_STREAM
			    : MHD_CONTENT_READER_END_WITH_ERROR;
}

int respond_by_reading(struct http_request *request, unsigned status, uint64_t size,
		       ssize_t (*read)(struct http_request *request, char *bytes, size_t size))
{
	size_t block = request->produce ? EVENT_BLOCK_BYTES : MIN(size ?: 1, BLOCK_BYTES);

	request->read = read;
	return respond(request, status,
		       MHD_create_response_from_callback(size, block, read_more, request, NULL));
}

static ssize_t read_produced(struct http_request *request, char *bytes, size_t size)
{
	struct buffer *produced = &request->produced;

	if (request->produced_at == produced->size)
		request->produced_at = produced->size = 0;
	while (!produced->size && !request->has_produced_all)
		request->has_produced_all = !request->produce(request, produced);
	size = MIN(size, produced->size - request->produced_at);
	memcpy(bytes, buffer_text(produced) + request->produced_at, size);
	request->produced_at += size;
	return (ssize_t)size;
}

int respond_by_producing(struct http_request *request, const char *type,
			 int (*produce)(struct http_request *request, struct buffer *out))
{
	request->produce = produce;
	respond_by_reading(request, MHD_HTTP_OK, MHD_SIZE_UNKNOWN, read_produced);
	response_add_field(request, "Content-Type", type);
	return 0;
}
