#include "server/front/request.h"

const char *request_field(const struct http_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->http, MHD_HEADER_KIND, name);
}

const char *request_query(const struct http_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->http, MHD_GET_ARGUMENT_KIND, name);
}

struct collection {
	struct arena *arena;
	string_map fields;
};

static enum MHD_Result collect(void *context, enum MHD_ValueKind kind, const char *name,
			       const char *value)
{
	struct collection *collection = context;

	(void)kind;
	*array_push(collection->arena, &collection->fields) =
		(struct string_pair){name, value ?: ""};
	return MHD_YES;
}

string_map request_fields(struct http_request *request)
{
	struct collection collection = {&request->arena};

	MHD_get_connection_values(request->http, MHD_HEADER_KIND, collect, &collection);
	return collection.fields;
}

const char *request_key(const struct http_request *request)
{
	return request_field(request, "X-API-Key")
		       ?: text_after(request_field(request, "Authorization"), "Bearer ");
}

void *request_make_state(struct http_request *request, size_t size, void (*release)(void *state))
{
	if (request->release)
		request->release(request->state);
	request->release = release;
	return request->state = arena_alloc(&request->arena, 1, size);
}

int request_read_json(struct http_request *request, const struct schema *schema, void *out,
		      struct error *err)
{
	const char *text = request->body.size ? request->body.bytes : "{}";
	struct json *root;

	return json_parse(&request->arena, "the request", text, request->body.size ?: 2, &root, err)
		       ?: schema_decode(&request->arena, "the request", schema, root, out, err);
}
