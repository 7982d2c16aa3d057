/* The ttrpc server: it turns frames into calls, which are answered in any order. */
#pragma once

#include "shim/loop.h"
#include "shim/message.h"

/* Lasts until it is answered. */
struct call {
	struct arena arena;
	const Wire__Request *request;
	/* NULL once the client has gone. */
	struct client *client;
	uint32_t stream;
	LIST_ENTRY(call) of_client;
	struct call_queue *parked_in;
	TAILQ_ENTRY(call) parked;
	/* When the client stops waiting. ttrpc has no other way to say so. */
	int64_t deadline;
	struct timer expiry;
};

struct call_queue {
	TAILQ_HEAD(, call) calls;
	size_t count;
};

/*
 * Takes a listening socket that does not block. `knocked` is for a connection that has closed
 * without a call, which is how `start` and `delete` find out whether a shim lives.
 */
void server_start(int listener, void (*handle)(struct call *call), void (*knocked)(void));
void server_stop_listening(void);
/* Whether it has had a call, and all clients have gone. */
bool server_is_deserted(void);

/* These two free the call. A NULL `response` is an empty one. */
void call_reply(struct call *call, const ProtobufCMessage *response);
PRINTF_LIKE(3) void call_fail(struct call *call, Wire__Code code, const char *format, ...);

void call_queue_init(struct call_queue *queue);
/* The call fails if the queue is full or its deadline passes, and goes if its client does. */
void call_park(struct call *call, struct call_queue *queue);
/* The call that has waited longest, or NULL. */
struct call *call_unpark(struct call_queue *queue);
