/* The Model Context Protocol (https://modelcontextprotocol.io/specification), on any transport. */
#pragma once

#include "server/front/link.h"

#define MCP_MAX_BYTES JSON_MAX_BYTES

enum mcp_error {
	MCP_NOT_JSON = -32700,
	MCP_INVALID_REQUEST = -32600,
	MCP_NO_METHOD = -32601,
	MCP_INVALID_PARAMETERS = -32602,
	MCP_UNSUPPORTED_VERSION = -32022,
};

struct mcp_exchange {
	struct arena *arena;
	struct link *link;
	/* Gives the link a sandbox, once a tool is about to need one. */
	int (*prepare)(struct mcp_exchange *exchange, struct error *err);
};

/* The response to one message or a batch, or NULL if there is none. */
struct json *mcp_answer(struct mcp_exchange *exchange, const struct json *message);
/* `id` may be NULL. */
struct json *mcp_fail(struct arena *arena, const struct json *id, enum mcp_error code,
		      const char *message);
/* The response to a text that json_parse() has refused, under its id if it has one. */
struct json *mcp_refuse(struct arena *arena, const char *text, size_t size, const char *why);
/* Of the request that `message` cancels, or NULL. */
const struct json *mcp_cancelled_id(const struct json *message);
bool mcp_knows_version(const char *version);

/* tools.c */
void mcp_list_tools(struct arena *arena, struct json *result);
/* Fails only for a tool that does not exist. Any other failure is for the model to read. */
int mcp_call_tool(struct mcp_exchange *exchange, const struct json *parameters, struct json *result,
		  struct error *err);
