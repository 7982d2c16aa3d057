#include "shim/server.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "shim/link.h"

#define MAX_RPCS_IN_A_QUEUE 4096
#define NS_IN_MS 1000000
#define ACCEPT_AGAIN_MS 100

struct client {
	struct link link;
	LIST_HEAD(, rpc) rpcs;
	bool has_called;
};

static struct {
	struct watch listener;
	struct timer accept_again;
	void (*handle)(struct rpc *rpc);
	void (*knocked)(void);
	size_t client_count;
	bool has_had_rpcs;
} server;

static void leave_queue(struct rpc *rpc)
{
	TAILQ_REMOVE(&rpc->parked_in->rpcs, rpc, parked);
	rpc->parked_in->count--;
	rpc->parked_in = NULL;
	timer_stop(&rpc->expiry);
}

static void rpc_free(struct rpc *rpc)
{
	struct arena arena = rpc->arena;

	if (rpc->parked_in)
		leave_queue(rpc);
	if (rpc->client)
		LIST_REMOVE(rpc, of_client);
	arena_release(&arena);
}

static void respond(struct rpc *rpc, Wire__Status *status, ProtobufCBinaryData payload)
{
	Wire__Response response = WIRE__RESPONSE__INIT;

	response.status = status;
	response.payload = payload;
	if (rpc->client)
		link_send(&rpc->client->link, rpc->stream, TTRPC_RESPONSE,
			  message_pack(&rpc->arena, &response.base));
	rpc_free(rpc);
}

void rpc_reply(struct rpc *rpc, const ProtobufCMessage *response)
{
	Wire__Status status = WIRE__STATUS__INIT;

	respond(rpc, &status,
		response ? message_pack(&rpc->arena, response) : (ProtobufCBinaryData){});
}

void rpc_fail(struct rpc *rpc, Wire__Code code, const char *format, ...)
{
	char draft[sizeof(struct error)], message[sizeof(draft)];
	Wire__Status status = WIRE__STATUS__INIT;
	va_list args;

	va_start(args, format);
	vsnprintf(draft, sizeof(draft), format, args);
	va_end(args);
	status.code = code;
	status.message = text_printable(message, sizeof(message), draft);
	respond(rpc, &status, (ProtobufCBinaryData){});
}

void rpc_queue_init(struct rpc_queue *queue)
{
	TAILQ_INIT(&queue->rpcs);
	queue->count = 0;
}

static void expire(void *rpc)
{
	rpc_fail(rpc, WIRE__CODE__DEADLINE_EXCEEDED, "the call's deadline has passed");
}

void rpc_park(struct rpc *rpc, struct rpc_queue *queue)
{
	if (queue->count >= MAX_RPCS_IN_A_QUEUE) {
		rpc_fail(rpc, WIRE__CODE__RESOURCE_EXHAUSTED, "too many calls wait already");
		return;
	}
	rpc->parked_in = queue;
	TAILQ_INSERT_TAIL(&queue->rpcs, rpc, parked);
	queue->count++;
	rpc->expiry = (struct timer){expire, rpc};
	if (rpc->deadline != NO_DEADLINE)
		timer_set(&rpc->expiry, rpc->deadline - clock_now_ms());
}

struct rpc *rpc_unpark(struct rpc_queue *queue)
{
	struct rpc *rpc = TAILQ_FIRST(&queue->rpcs);

	if (rpc)
		leave_queue(rpc);
	return rpc;
}

static void receive(void *context, const struct ttrpc_frame *frame)
{
	const ProtobufCBinaryData payload = {frame->size, (uint8_t *)frame->payload};
	struct client *client = context;
	struct arena arena = {};

	/* The protocol has a receiver ignore the kinds of frame that it does not know. */
	if (frame->type != TTRPC_REQUEST)
		return;
	struct rpc *rpc = arena_new(&arena, struct rpc);
	*rpc = (struct rpc){.arena = arena, .client = client, .stream = frame->stream};
	LIST_INSERT_HEAD(&client->rpcs, rpc, of_client);
	rpc->request = message_unpack(&rpc->arena, &wire__request__descriptor, payload);
	rpc->deadline = NO_DEADLINE;
	/* Rounded up, as is the clock, so that it never comes before the client's own. */
	if (rpc->request && rpc->request->timeout_ns != 0)
		rpc->deadline = clock_now_ms() + MAX(rpc->request->timeout_ns, 0) / NS_IN_MS + 2;
	client->has_called = server.has_had_rpcs = true;

	if (frame->oversized)
		rpc_fail(rpc, WIRE__CODE__RESOURCE_EXHAUSTED, "the request is over 4 MiB");
	else if (frame->stream % 2 == 0)
		rpc_fail(rpc, WIRE__CODE__INVALID_ARGUMENT, "a client's stream ids must be odd");
	else if (!rpc->request)
		rpc_fail(rpc, WIRE__CODE__INVALID_ARGUMENT, "the request is malformed");
	else
		server.handle(rpc);
}

static void forget_client(void *context)
{
	struct client *client = context;

	for (struct rpc *rpc = LIST_FIRST(&client->rpcs), *next; rpc; rpc = next) {
		next = LIST_NEXT(rpc, of_client);
		rpc->client = NULL;
		if (rpc->parked_in)
			rpc_free(rpc);
	}
	server.client_count--;
	if (!client->has_called)
		server.knocked();
	free(client);
}

static void listen_again(void *context)
{
	watch_for(context, POLLIN);
}

static void accept_client(void *context)
{
	struct watch *listener = context;
	int socket = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (socket < 0) {
		/* Out of descriptors, most likely. The listener stays readable meanwhile. */
		watch_for(listener, 0);
		timer_set(&server.accept_again, ACCEPT_AGAIN_MS);
		return;
	}
	struct client *client = malloc(sizeof(*client));
	if (!client)
		abort();
	*client = (struct client){.link = {receive, forget_client, client}};
	link_open(&client->link, socket);
	server.client_count++;
}

void server_start(int listener, void (*handle)(struct rpc *rpc), void (*knocked)(void))
{
	server.listener = (struct watch){listener, accept_client, &server.listener};
	server.accept_again = (struct timer){listen_again, &server.listener};
	server.handle = handle;
	server.knocked = knocked;
	watch_for(&server.listener, POLLIN);
}

void server_stop_listening(void)
{
	watch_close(&server.listener);
}

bool server_is_deserted(void)
{
	return server.has_had_rpcs && server.client_count == 0;
}
