/*
 * MCP at /mcp. A session's sandbox is made by its first tool, under a request key, so the front
 * keeps nothing. A client without sessions has its key's one sandbox, unless it names another.
 */
#include <pthread.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "server/front/actions.h"
#include "server/front/mcp/mcp.h"
#include "server/front/replicas.h"

#define SESSION_FIELD "Mcp-Session-Id"
#define USUAL_TEMPLATE "code-interpreter-v1"
/* After its last call. */
#define KEPT_MS 3600000

struct http_exchange {
	struct mcp_exchange exchange;
	struct http_request *request;
	const char *name;
	LIST_ENTRY(http_exchange) entry;
};

static const char *template_of(const struct http_request *request)
{
	return request_query(request, "template") ?: USUAL_TEMPLATE;
}

static const char *request_key_of(struct http_request *request)
{
	return arena_printf(&request->arena, "mcp\n%s\n%s", template_of(request),
			    request_field(request, SESSION_FIELD) ?: "");
}

int mcp_replica(struct http_request *request)
{
	return replica_for(arena_printf(&request->arena, "%s%s", request_key(request) ?: "",
					request_key_of(request)));
}

static int prepare(struct mcp_exchange *exchange, struct error *err)
{
	struct http_request *request = ((struct http_exchange *)exchange)->request;
	auto_packet struct packet order = {ORDER_CREATE};

	if (request->sandbox)
		return 0;
	packet_add_text(&order, FIELD_TEMPLATE, template_of(request));
	packet_add_text(&order, FIELD_REQUEST_KEY, request_key_of(request));
	packet_add_number(&order, FIELD_USUAL_TIMEOUT, KEPT_MS);
	packet_add_list(&order, FIELD_METADATA, &(string_list){(const char *[]){"via", "mcp"}, 2});
	if (request_ask(request, &order, &request->hello, err) < 0)
		return err->code;
	request->sandbox = packet_text(&request->hello, FIELD_ID);
	return 0;
}

static int refuse_text(struct http_request *request, const struct error *err)
{
	const struct json *response = mcp_refuse(&request->arena, buffer_text(&request->body),
						 request->body.size, err->message);

	return respond_json(request,
			    json_get(response, "id")->text ? MHD_HTTP_OK : MHD_HTTP_BAD_REQUEST,
			    response);
}

/* Ids are unique only within a session. A client without one cancels by hanging up. */
static const char *name_call(struct http_request *request, const struct json *id)
{
	if (!id || !id->text || !request_field(request, SESSION_FIELD) || !request_key(request))
		return NULL;
	return arena_printf(&request->arena, "%s\n%s\n%s", request_key(request),
			    request_key_of(request), id->text);
}

/* A cancellation comes on another connection. */
static const struct json *answer(struct http_exchange *http, const struct json *message)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static LIST_HEAD(, http_exchange) under_way;
	const char *cancelled = name_call(http->request, mcp_cancelled_id(message));

	http->name = name_call(http->request, json_get(message, "id"));
	pthread_mutex_lock(&lock);
	for (struct http_exchange *other = LIST_FIRST(&under_way); cancelled && other;
	     other = LIST_NEXT(other, entry))
		if (text_is(other->name, cancelled))
			shutdown(other->request->link.socket, SHUT_RDWR);
	LIST_INSERT_HEAD(&under_way, http, entry);
	pthread_mutex_unlock(&lock);
	const struct json *response = mcp_answer(&http->exchange, message);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(http, entry);
	pthread_mutex_unlock(&lock);
	return response;
}

static int post(struct http_request *request, struct error *err)
{
	const char *version = request_field(request, "MCP-Protocol-Version");
	struct arena *arena = &request->arena;
	struct http_exchange http = {{arena, &request->link, prepare}, request};
	struct json *message;
	uint64_t random[2];

	if (json_parse(arena, "the message", buffer_text(&request->body), request->body.size,
		       &message, err) < 0)
		return refuse_text(request, err);
	if (version && !mcp_knows_version(version))
		return respond_json(request, MHD_HTTP_BAD_REQUEST,
				    mcp_fail(arena, json_get(message, "id"),
					     MCP_UNSUPPORTED_VERSION,
					     "that revision is not supported"));
	const struct json *response = answer(&http, message);
	if (!response)
		return respond_empty(request, MHD_HTTP_ACCEPTED);
	respond_json(request, MHD_HTTP_OK, response);
	if (!text_is(json_get_text(message, "method"), "initialize") || request->addressee.port)
		return 0;
	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		abort();
	response_add_field(
		request, SESSION_FIELD,
		arena_printf(arena, "%016jx%016jx", (uintmax_t)random[0], (uintmax_t)random[1]));
	return 0;
}

static int end_session(struct http_request *request, struct error *err)
{
	auto_packet struct packet hello = {ORDER_HELLO};

	packet_add_text(&hello, FIELD_KEY, request_key(request));
	packet_add_text(&hello, FIELD_REQUEST_KEY, request_key_of(request));
	int result = link_open(&request->link, err)
			     ?: request_ask(request, &hello, NULL, err)
			     ?: request_ask(request, &(struct packet){ORDER_KILL}, NULL, err);
	/* It may never have used a tool. */
	return result < 0 && result != NO_SUCH_SANDBOX
		       ? result
		       : respond_empty(request, MHD_HTTP_NO_CONTENT);
}

const struct action mcp_post = {post, .limit = MCP_MAX_BYTES}, mcp_delete = {end_session};
