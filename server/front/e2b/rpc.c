#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/number.h"
#include "server/front/e2b/e2b.h"

#define STREAM_TYPE "application/connect+json"
#define DEFAULT_PING_SECONDS 50

int rpc_read_envelope(struct http_request *request, const struct schema *schema, void *out,
		      struct error *err)
{
	struct json *message;

	if (envelope_take(&request->arena, &request->body, MAX_CODE_BYTES, &message, err) < 0)
		return err->code;
	return message ? schema_decode(&request->arena, "the message", schema, message, out, err)
		       : refuse(err, "the request has no whole message");
}

const char *rpc_user(struct http_request *request)
{
	const char *encoded = text_after(request_field(request, "Authorization"), "Basic ");
	const char *user = request_query(request, "username");
	auto_buffer struct buffer pair = {};

	if (!user && encoded && base64_read(encoded, &pair))
		user = arena_copy(&request->arena, pair.bytes, strcspn(buffer_text(&pair), ":"));
	return text_is_empty(user) ? NULL : user;
}

const char *rpc_path(struct http_request *request, const char *path)
{
	bool is_relative = *path != '/' && !text_is(path, "~") && !text_after(path, "~/");

	return is_relative && rpc_user(request) ? arena_printf(&request->arena, "~/%s", path)
						: path;
}

static int64_t number_in(const struct http_request *request, const char *field)
{
	uint64_t number;

	return parse_unsigned(request_field(request, field) ?: "", 9999999999, &number) < 0
		       ? 0
		       : (int64_t)number;
}

int64_t rpc_timeout(const struct http_request *request)
{
	return number_in(request, "Connect-Timeout-Ms");
}

int64_t rpc_next_ping(const struct http_request *request)
{
	return clock_now_ms() +
	       1000 * (number_in(request, "Keepalive-Ping-Interval") ?: DEFAULT_PING_SECONDS);
}

struct json *rpc_wrap(struct arena *arena, const char *key, struct json *value)
{
	struct json *object = json_add(arena, NULL, NULL, JSON_OBJECT);

	if (key)
		json_attach(object, key, value ?: json_add(arena, NULL, NULL, JSON_OBJECT));
	return object;
}

int rpc_respond(struct http_request *request, const char *key, struct json *value)
{
	return respond_json(request, MHD_HTTP_OK, rpc_wrap(&request->arena, key, value));
}

int rpc_respond_stream(struct http_request *request,
		       int (*produce)(struct http_request *request, struct buffer *out))
{
	return respond_by_producing(request, STREAM_TYPE, produce);
}

int rpc_end_stream(struct buffer *out, const struct error *err)
{
	auto_arena struct arena arena = {};

	envelope_add(out, ENVELOPE_END,
		     rpc_wrap(&arena, err ? "error" : NULL,
			      err ? failure_for_connect(&arena, err) : NULL));
	return 0;
}

int rpc_fail_stream(struct http_request *request, const struct error *err)
{
	auto_buffer struct buffer frame = {};

	rpc_end_stream(&frame, err);
	return respond_bytes(request, MHD_HTTP_OK, STREAM_TYPE, &frame);
}

uint32_t new_bookmark(void)
{
	uint32_t number = 0;

	(void)!getrandom(&number, sizeof(number), GRND_INSECURE);
	return number | 2;
}
