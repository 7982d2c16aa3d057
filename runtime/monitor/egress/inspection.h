/*
 * Follows what a client sends, so that neither its TLS hello nor any of its HTTP requests names
 * another server than the one that it connected to. Other protocols pass. Pure.
 */
#pragma once

#include "spec/egress_rules.h"

/* No head may be longer. */
#define HEAD_MAX_BYTES 32768

enum head_result {
	HEAD_COMPLETE,
	/* It is this protocol, and more has to come. */
	HEAD_INCOMPLETE,
	/* It may still turn out to be this protocol. */
	HEAD_UNDECIDED,
	HEAD_OTHER_PROTOCOL,
	/* A server might read it otherwise than it is read here. */
	HEAD_MALFORMED,
};

/* As the client spelt it, without a port. Empty if it named none. */
struct named_server {
	char text[HOST_NAME_SIZE + 1];
};

/* Reads a ClientHello, which may span records (RFC 8446, RFC 6066). */
enum head_result tls_read_head(const char *bytes, size_t size, struct named_server *server);

struct http_head {
	/* While it is undecided: how many bytes can make no difference any more. */
	size_t size;
	/* From the Host field, and from a target that is not a path. */
	struct named_server host;
	struct named_server target;
	uint64_t body_size;
	bool chunked;
	/* Whether another protocol may follow this request. */
	bool upgrades, asks_for_websocket;
};

/* Reads a request's line and fields (RFC 9112). */
enum head_result http_read_head(const char *bytes, size_t size, struct http_head *head);

struct span {
	const char *bytes;
	size_t size;
};

/* For a head or a trailer that has been read whole: takes a line, and gives a field's name. */
bool http_take_line(struct span *rest, struct span *line, struct span *name);

/* Reads the line before a chunk. */
enum head_result http_read_chunk_size(const char *bytes, size_t size, size_t *line_size,
				      uint64_t *chunk_size);

/* Reads a line after the last chunk. */
enum head_result http_read_trailer(const char *bytes, size_t size, size_t *line_size,
				   bool *is_last);

enum inspection_stage {
	EXPECT_ANYTHING,
	EXPECT_REQUEST,
	EXPECT_CHUNK_SIZE,
	EXPECT_CHUNK_END,
	EXPECT_TRAILER,
	NOT_INSPECTED,
};

/* Starts zeroed, but for `host`. */
struct inspection {
	/* Normalized. */
	const char *host;
	enum inspection_stage stage;
	/* What follows the body of the present request. */
	enum inspection_stage after_body;
	/* How much of a body or a chunk is still to come. */
	uint64_t body_left;
	/*
	 * Whether the bytes that have not passed yet may be sent on all the same. They could be the
	 * start of a request line, or all that another protocol says before it waits for an answer.
	 */
	bool undecided;
	/* Once it is not NULL, nothing more may be sent. */
	const char *refusal;
	/* The other server, if that is the reason. */
	struct named_server other;
};

/* Returns how many bytes have passed. The rest are to be given again, with what follows them. */
size_t inspect(struct inspection *inspection, const char *bytes, size_t size);
/* The same, but it passes no more than one head, one line, or a part of one body. */
size_t inspect_step(struct inspection *inspection, const char *bytes, size_t size);
