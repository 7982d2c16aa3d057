/* JSON-RPC, and the methods besides the tools. Nothing is kept, so every revision is served alike.
 */
#include "base/text.h"
#include "server/front/mcp/mcp.h"

#define META "io.modelcontextprotocol/"
#define MAX_BATCH 64

/* The first has no handshake: each request names it. */
static const char *versions[] = {"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
				 "2024-11-05"};
static const string_list version_list = {versions, COUNT_OF(versions)};

bool mcp_knows_version(const char *version)
{
	return version && string_list_has(&version_list, version);
}

const struct json *mcp_cancelled_id(const struct json *message)
{
	return text_is(json_get_text(message, "method"), "notifications/cancelled")
		       ? json_get(json_get(message, "params"), "requestId")
		       : NULL;
}

static struct json *begin_response(struct arena *arena, const struct json *id)
{
	struct json *response = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_text(arena, response, "jsonrpc", "2.0");
	if (id && id->type == JSON_NUMBER)
		json_add_number(arena, response, "id", id->text);
	else
		json_add_text(arena, response, "id",
			      id && id->type == JSON_STRING ? id->text : NULL);
	return response;
}

struct json *mcp_fail(struct arena *arena, const struct json *id, enum mcp_error code,
		      const char *message)
{
	struct json *response = begin_response(arena, id);
	struct json *error = json_add(arena, response, "error", JSON_OBJECT);

	json_add_signed(arena, error, "code", code);
	json_add_text(arena, error, "message", arena_string(arena, message));
	if (code == MCP_UNSUPPORTED_VERSION)
		json_add_list(arena, json_add(arena, error, "data", JSON_OBJECT), "supported",
			      &version_list);
	return response;
}

/* A NUL or half a surrogate pair in a string is JSON to a client, which waits for its answer. */
struct json *mcp_refuse(struct arena *arena, const char *text, size_t size, const char *why)
{
	char *plain = arena_copy(arena, text, size);
	struct json *message;

	for (size_t at = 0; at + 1 < size; at++)
		if (plain[at] == '\\' && plain[++at] == 'u')
			plain[at] = 't';
	if (json_parse(arena, "", plain, size, &message, &(struct error){}) < 0)
		return mcp_fail(arena, NULL, MCP_NOT_JSON, why);
	return mcp_fail(arena, json_get(message, "id"), MCP_INVALID_PARAMETERS,
			"a string holds a NUL, or half of a surrogate pair");
}

static void describe_server(struct arena *arena, struct json *parent, const char *key)
{
	struct json *server = json_add(arena, parent, key, JSON_OBJECT);

	json_add_text(arena, server, "name", "runcage");
	json_add_text(arena, server, "version", PACKAGE_VERSION);
}

static void add_capabilities(struct arena *arena, struct json *result)
{
	json_add(arena, json_add(arena, result, "capabilities", JSON_OBJECT), "tools", JSON_OBJECT);
}

/* Returns 0 or an enum mcp_error. */
static int perform(struct mcp_exchange *exchange, const char *method, const struct json *parameters,
		   struct json *result, struct error *err)
{
	const char *asked = json_get_text(parameters, "protocolVersion");
	struct arena *arena = exchange->arena;

	if (text_is(method, "initialize")) {
		json_add_text(arena, result, "protocolVersion",
			      mcp_knows_version(asked) && !text_is(asked, versions[0])
				      ? asked
				      : versions[1]);
		add_capabilities(arena, result);
		describe_server(arena, result, "serverInfo");
	} else if (text_is(method, "server/discover")) {
		json_add_list(arena, result, "supportedVersions", &version_list);
		add_capabilities(arena, result);
	} else if (text_is(method, "tools/list")) {
		mcp_list_tools(arena, result);
	} else if (text_is(method, "tools/call")) {
		return mcp_call_tool(exchange, parameters, result, err) < 0 ? MCP_INVALID_PARAMETERS
									    : 0;
	} else if (!text_is(method, "ping")) {
		(void)refuse(err, "there is no method %.64s", method);
		return MCP_NO_METHOD;
	}
	return 0;
}

static struct json *answer_one(struct mcp_exchange *exchange, const struct json *message)
{
	const struct json *id = json_get(message, "id"), *parameters = json_get(message, "params");
	const char *version = json_get_text(json_get(parameters, "_meta"), META "protocolVersion");
	const char *method = json_get_text(message, "method");
	struct arena *arena = exchange->arena;
	struct error err;

	if (method ? !id : json_get(message, "result") || json_get(message, "error"))
		return NULL;
	if (!method)
		return mcp_fail(arena, id, MCP_INVALID_REQUEST, "the message has no method");
	if (version && !mcp_knows_version(version))
		return mcp_fail(arena, id, MCP_UNSUPPORTED_VERSION,
				"that revision is not supported");
	struct json *response = begin_response(arena, id);
	struct json *result = json_add(arena, response, "result", JSON_OBJECT);
	int code = perform(exchange, method, parameters, result, &err);
	if (code)
		return mcp_fail(arena, id, code, err.message);
	if (!text_is(version, versions[0]) && !text_is(method, "server/discover"))
		return response;
	json_add_text(arena, result, "resultType", "complete");
	describe_server(arena, json_add(arena, result, "_meta", JSON_OBJECT), META "serverInfo");
	if (!text_is(method, "tools/call")) {
		json_add_unsigned(arena, result, "ttlMs", 0);
		json_add_text(arena, result, "cacheScope", "private");
	}
	return response;
}

struct json *mcp_answer(struct mcp_exchange *exchange, const struct json *message)
{
	if (message->type != JSON_ARRAY)
		return answer_one(exchange, message);
	if (!message->size || message->size > MAX_BATCH)
		return mcp_fail(exchange->arena, NULL, MCP_INVALID_REQUEST,
				"a batch has 1 to 64 messages");
	struct json *responses = json_add(exchange->arena, NULL, NULL, JSON_ARRAY);
	json_for_each(one, message) {
		struct json *response = answer_one(exchange, one);
		if (response)
			json_attach(responses, NULL, response);
	}
	return responses->size ? responses : NULL;
}
