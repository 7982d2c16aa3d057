/*
 * Follows what a client sends, so that neither its TLS hello nor any of its HTTP requests names
 * another server than the one that it connected to. Other protocols pass. Pure.
 */
#pragma once

#include "runtime/monitor/egress/head.h"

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
