/* What the files for E2B's routes share. */
#pragma once

#include "server/front/actions.h"
#include "server/front/parse/envelope.h"

/* The SDKs go by this for what they may ask. */
#define ENVD_VERSION "0.6.4"
#define MAX_CODE_BYTES (16 << 20)

/* describe.c: from a description. */
struct json *sandbox_to_json(struct http_request *request, const struct packet *description);
struct json *detail_to_json(struct http_request *request, const struct packet *description);
struct json *snapshot_to_json(struct http_request *request, const struct packet *description);
/* In RFC 3339, and of one width, so that its order is that of the times. */
const char *time_to_text(struct arena *arena, int64_t nanoseconds);
/* From a FILE_ENTRY. The strings are copied. */
struct json *entry_to_json(struct arena *arena, const struct packet *entry);
void add_file_metadata(struct arena *arena, struct json *parent, const struct packet *entry);

/* network.c: `network` may be NULL. */
struct network_request;
extern const struct schema network_schema;
/* For a key of E2B's that has no counterpart here. It stores nothing. */
extern const struct schema unsupported_schema;
int order_add_network(struct arena *arena, struct packet *order,
		      const struct network_request *network, optional_bool has_internet,
		      struct error *err);
int read_network_update(struct http_request *request, struct packet *order, struct error *err);

/* rpc.c: the Connect protocol. */

/* The one message of a stream's request. */
int rpc_read_envelope(struct http_request *request, const struct schema *schema, void *out,
		      struct error *err);
/* Who is to act: by Basic authentication, or `username` in the query. NULL for the usual user. */
const char *rpc_user(struct http_request *request);
/* A relative one starts at the home of a user that the request names. */
const char *rpc_path(struct http_request *request, const char *path);
/* Connect-Timeout-Ms, or 0. */
int64_t rpc_timeout(const struct http_request *request);
/* When the next keepalive is due. */
int64_t rpc_next_ping(const struct http_request *request);
/* An object with one member, which may be NULL for an empty one. */
struct json *rpc_wrap(struct arena *arena, const char *key, struct json *value);
int rpc_respond(struct http_request *request, const char *key, struct json *value);
int rpc_respond_stream(struct http_request *request,
		       int (*produce)(struct http_request *request, struct buffer *out));
/* Adds the last frame, with `err` unless that is NULL. Returns 0, for a producer. */
int rpc_end_stream(struct buffer *out, const struct error *err);
/* The whole of a stream that has failed before its first message. */
int rpc_fail_stream(struct http_request *request, const struct error *err);

/* A number for FIELD_BOOKMARK that no other reader has, and that is never 1. */
uint32_t new_bookmark(void);
