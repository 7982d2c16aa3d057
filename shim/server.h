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
};
TAILQ_HEAD(call_queue, call);

/* Takes a listening socket that does not block. */
void server_start(int listener, void (*handle)(struct call *call));
void server_stop_listening(void);
/* Whether it has had clients, and all have gone. */
bool server_is_deserted(void);

/* These two free the call. A NULL `response` is an empty one. */
void call_reply(struct call *call, const ProtobufCMessage *response);
PRINTF_LIKE(3) void call_fail(struct call *call, Wire__Code code, const char *format, ...);

/* A parked call is dropped if its client goes away. */
void call_park(struct call *call, struct call_queue *queue);
/* The call that has waited longest, or NULL. */
struct call *call_unpark(struct call_queue *queue);
