#include "shim/events.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "base/text.h"
#include "shim/daemon.h"
#include "shim/link.h"

#define MAX_PENDING 4096
#define FIRST_RETRY_MS 50
#define LONGEST_RETRY_MS 2000

struct pending {
	STAILQ_ENTRY(pending) entry;
	size_t size;
	uint8_t request[];
};

static void send_next(void *unused);
static void acknowledge(void *context, const struct ttrpc_frame *frame);
static void lose_containerd(void *unused);

static struct {
	STAILQ_HEAD(, pending) queue;
	size_t count;
	struct link link;
	uint32_t stream;
	/* containerd serves calls side by side, so only one at a time keeps the order. */
	bool awaits_reply;
	struct timer retry;
	int64_t retry_ms;
} events = {
	.queue = STAILQ_HEAD_INITIALIZER(events.queue),
	.link = {acknowledge, lose_containerd, .socket.fd = -1},
	.stream = 1,
	.retry = {send_next},
};

static void retry_later(void)
{
	events.retry_ms = MIN(MAX(2 * events.retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
	timer_set(&events.retry, events.retry_ms);
}

static void send_next(void *unused)
{
	struct pending *next = STAILQ_FIRST(&events.queue);

	(void)unused;
	if (!next || events.awaits_reply || events.retry.is_set)
		return;
	if (events.link.socket.fd < 0) {
		const char *path =
			text_after(shim.events_address, "unix://") ?: shim.events_address;
		int socket = unix_connect(path, SOCK_STREAM | SOCK_NONBLOCK);
		if (socket < 0) {
			retry_later();
			return;
		}
		link_open(&events.link, socket);
	}
	events.awaits_reply = true;
	events.stream += 2;
	link_send(&events.link, events.stream, TTRPC_REQUEST,
		  (ProtobufCBinaryData){next->size, next->request});
}

static void acknowledge(void *context, const struct ttrpc_frame *frame)
{
	struct pending *sent = STAILQ_FIRST(&events.queue);
	auto_arena struct arena arena = {};

	if (!events.awaits_reply || frame->type != TTRPC_RESPONSE || frame->stream != events.stream)
		return;
	const Wire__Response *response =
		message_unpack(&arena, &wire__response__descriptor,
			       (ProtobufCBinaryData){frame->size, (uint8_t *)frame->payload});
	if (response && response->status && response->status->code != WIRE__CODE__OK)
		warning("containerd refused an event: %s", response->status->message);

	STAILQ_REMOVE_HEAD(&events.queue, entry);
	free(sent);
	heap_trim_soon();
	events.count--;
	events.awaits_reply = false;
	events.retry_ms = 0;
	send_next(context);
}

static void lose_containerd(void *unused)
{
	(void)unused;
	events.awaits_reply = false;
	if (events_are_pending())
		retry_later();
}

void events_publish(const char *topic, const char *type, const ProtobufCMessage *event)
{
	Wire__ForwardRequest forward = WIRE__FORWARD_REQUEST__INIT;
	Wire__Envelope envelope = WIRE__ENVELOPE__INIT;
	Wire__Request call = WIRE__REQUEST__INIT;
	Wire__Timestamp now = wire_time_now();
	auto_arena struct arena arena = {};

	if (text_is_empty(shim.events_address))
		return;
	if (events.count >= MAX_PENDING) {
		warning("dropped the event /tasks/%s: containerd has not taken the last %d", topic,
			MAX_PENDING);
		return;
	}
	envelope.time = &now;
	envelope.space = wire_text(shim.namespace);
	envelope.topic = arena_printf(&arena, "/tasks/%s", topic);
	envelope.event = any_new(&arena, arena_printf(&arena, "containerd.events.%s", type), event);
	forward.envelope = &envelope;
	call.service = "containerd.services.events.ttrpc.v1.Events";
	call.method = "Forward";
	call.payload = message_pack(&arena, &forward.base);

	ProtobufCBinaryData request = message_pack(&arena, &call.base);
	struct pending *pending = malloc(sizeof(*pending) + request.len);
	if (!pending)
		abort();
	pending->size = request.len;
	memcpy(pending->request, request.data, request.len);
	STAILQ_INSERT_TAIL(&events.queue, pending, entry);
	events.count++;
	send_next(NULL);
}

void events_publish_about(const char *topic, const char *type, const char *id)
{
	Wire__TaskEvent event = WIRE__TASK_EVENT__INIT;

	event.id = wire_text(id);
	events_publish(topic, type, &event.base);
}

bool events_are_pending(void)
{
	return events.count > 0;
}
