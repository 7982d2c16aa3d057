/* The ttrpc server: it turns frames into calls, which are answered in any order. */
#pragma once

#include "base/loop.h"
#include "shim/message.h"

/* Lasts until it is answered. */
struct rpc {
	struct arena arena;
	const Wire__Request *request;
	/* NULL once the client has gone. */
	struct client *client;
	uint32_t stream;
	LIST_ENTRY(rpc) of_client;
	struct rpc_queue *parked_in;
	TAILQ_ENTRY(rpc) parked;
	/* When the client stops waiting. ttrpc has no other way to say so. */
	int64_t deadline;
	struct timer expiry;
};

struct rpc_queue {
	TAILQ_HEAD(, rpc) rpcs;
	size_t count;
};

/*
 * Takes a listening socket that does not block. `knocked` is for a connection that has closed
 * without a call, which is how `start` and `delete` find out whether a shim lives.
 */
void server_start(int listener, void (*handle)(struct rpc *rpc), void (*knocked)(void));
void server_stop_listening(void);
/* Whether it has had a call, and all clients have gone. */
bool server_is_deserted(void);

/* These two free the call. A NULL `response` is an empty one. */
void rpc_reply(struct rpc *rpc, const ProtobufCMessage *response);
PRINTF_LIKE(3) void rpc_fail(struct rpc *rpc, Wire__Code code, const char *format, ...);

void rpc_queue_init(struct rpc_queue *queue);
/* The call fails if the queue is full or its deadline passes, and goes if its client does. */
void rpc_park(struct rpc *rpc, struct rpc_queue *queue);
/* The call that has waited longest, or NULL. */
struct rpc *rpc_unpark(struct rpc_queue *queue);
