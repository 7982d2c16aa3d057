/* One HTTP request, from its head to the last byte of its response. It has a thread to itself. */
#pragma once

#include <microhttpd.h>

#include "base/schema.h"
#include "base/text.h"
#include "server/front/connections.h"
#include "server/front/front.h"
#include "server/front/link.h"
#include "server/front/parse/host.h"

#define FILES_PORT 49983
#define CODE_PORT 49999
/* A replica sets it, and then no other is asked. */
#define FORWARDED_FIELD "Runcage-Forwarded"
/* For as long as the client may neither send nor read. */
#define STALL_MS 60000

struct http_request;
/* A failure becomes the response. */
typedef int handler(struct http_request *request, struct error *err);

/* A route leads to one of these. */
struct action {
	/* Once the body is there. It has to respond. */
	handler *finish;
	/* For a body that is not kept: `begin` comes before it, and `take` gets its pieces. */
	handler *begin;
	int (*take)(struct http_request *request, const char *bytes, size_t size,
		    struct error *err);
	/* Of a body that is kept, if that is more than usual. */
	size_t limit;
};

struct http_request {
	struct MHD_Connection *http;
	struct connection *connection;
	struct arena arena;
	/* `target` is as it came, and `argument` what stands for the route's "*". */
	const char *method, *target, *path, *argument;
	struct addressee addressee;
	/* The one that it is about, or NULL. */
	const char *sandbox;
	const struct action *action;
	/* Where it is passed on to, if that is the action. */
	unsigned replica;
	/* To its worker, and that one's answer to ORDER_HELLO. */
	struct link link;
	struct packet hello;
	struct buffer body;
	/* Its share of the memory for all bodies. */
	size_t charged;

	/* The action's own. */
	void *state;
	void (*release)(void *state);

	unsigned status;
	struct MHD_Response *response;
	ssize_t (*read)(struct http_request *request, char *bytes, size_t size);
	int (*produce)(struct http_request *request, struct buffer *out);
	struct buffer produced;
	size_t produced_at;
	bool has_produced_all;
	/* The connection has left HTTP, and stays its tenant's. */
	bool keeps_connection;
};

/* Each is NULL if absent. */
const char *request_field(const struct http_request *request, const char *name);
const char *request_query(const struct http_request *request, const char *name);
string_map request_fields(struct http_request *request);
/* X-API-Key, or else a bearer token. */
const char *request_key(const struct http_request *request);

/* Zeroed memory, which `release` gets at the end unless it is NULL. */
void *request_make_state(struct http_request *request, size_t size, void (*release)(void *state));

/* An empty body counts as an empty object. */
int request_read_json(struct http_request *request, const struct schema *schema, void *out,
		      struct error *err);

/* respond.c: these return 0. */
int respond_empty(struct http_request *request, unsigned status);
int respond_bytes(struct http_request *request, unsigned status, const char *type,
		  const struct buffer *bytes);
int respond_json(struct http_request *request, unsigned status, const struct json *value);
/* `read` may block. It gives 0 at the end, and less to cut the connection. */
int respond_by_reading(struct http_request *request, unsigned status, uint64_t size,
		       ssize_t (*read)(struct http_request *request, char *bytes, size_t size));
/* `produce` may block, and appends to `out`. It gives 1 if there will be more, and else 0. */
int respond_by_producing(struct http_request *request, const char *type,
			 int (*produce)(struct http_request *request, struct buffer *out));
void response_add_field(struct http_request *request, const char *name, const char *value);

/* In the form that the SDK expects of that service. Returns the status. */
unsigned failure_describe(struct http_request *request, const struct error *err,
			  struct json **body);
/* As a Connect stream ends with it. */
struct json *failure_for_connect(struct arena *arena, const struct error *err);

/* routes.c: finds the action, and has the request's credentials checked. */
int request_route(struct http_request *request, struct error *err);
/* Asks the request's worker. `answer` may be NULL. */
static inline int request_ask(struct http_request *request, struct packet *order,
			      struct packet *answer, struct error *err)
{
	return link_ask(&request->link, order, answer, err);
}
