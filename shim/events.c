#include "shim/events.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "base/text.h"
#include "shim/heap.h"
#include "shim/link.h"

#define MAX_PENDING 4096
#define FIRST_RETRY_MS 50
#define LONGEST_RETRY_MS 2000

static const struct {
	const char *topic;
	const char *type;
} kinds[] = {
	[EVENT_CREATE] = {"/tasks/create", "containerd.events.TaskCreate"},
	[EVENT_START] = {"/tasks/start", "containerd.events.TaskStart"},
	[EVENT_EXEC_ADDED] = {"/tasks/exec-added", "containerd.events.TaskExecAdded"},
	[EVENT_EXEC_STARTED] = {"/tasks/exec-started", "containerd.events.TaskExecStarted"},
	[EVENT_PAUSED] = {"/tasks/paused", "containerd.events.TaskPaused"},
	[EVENT_RESUMED] = {"/tasks/resumed", "containerd.events.TaskResumed"},
	[EVENT_CHECKPOINTED] = {"/tasks/checkpointed", "containerd.events.TaskCheckpointed"},
	[EVENT_OOM] = {"/tasks/oom", "containerd.events.TaskOOM"},
	[EVENT_EXIT] = {"/tasks/exit", "containerd.events.TaskExit"},
	[EVENT_DELETE] = {"/tasks/delete", "containerd.events.TaskDelete"},
};

struct pending {
	STAILQ_ENTRY(pending) entry;
	size_t size;
	uint8_t request[];
};

static struct {
	const char *address;
	const char *namespace;
	STAILQ_HEAD(, pending) queue;
	size_t count;
	struct link link;
	uint32_t stream;
	/* containerd serves calls side by side, so only one at a time keeps the order. */
	bool awaits_reply;
	struct timer retry;
	int64_t retry_ms;
} events;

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
		int socket = unix_connect(events.address, SOCK_STREAM | SOCK_NONBLOCK);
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

void events_start(const char *address, const char *namespace)
{
	events.address = text_after(address, "unix://") ?: address;
	events.namespace = namespace;
	STAILQ_INIT(&events.queue);
	events.link = (struct link){acknowledge, lose_containerd, .socket.fd = -1};
	events.stream = 1;
	events.retry = (struct timer){send_next};
}

static ProtobufCBinaryData pack_request(struct arena *arena, enum event_kind kind,
					const ProtobufCMessage *event)
{
	Wire__ForwardRequest forward = WIRE__FORWARD_REQUEST__INIT;
	Wire__Envelope envelope = WIRE__ENVELOPE__INIT;
	Wire__Request request = WIRE__REQUEST__INIT;
	Wire__Timestamp now = wire_time_now();

	envelope.time = &now;
	envelope.space = wire_text(events.namespace);
	envelope.topic = wire_text(kinds[kind].topic);
	envelope.event = any_new(arena, kinds[kind].type, event);
	forward.envelope = &envelope;
	request.service = "containerd.services.events.ttrpc.v1.Events";
	request.method = "Forward";
	request.payload = message_pack(arena, &forward.base);
	return message_pack(arena, &request.base);
}

void events_publish(enum event_kind kind, const ProtobufCMessage *event)
{
	auto_arena struct arena arena = {};

	if (text_is_empty(events.address))
		return;
	if (events.count >= MAX_PENDING) {
		warning("dropped the event %s: containerd has not taken the last %d",
			kinds[kind].topic, MAX_PENDING);
		return;
	}
	ProtobufCBinaryData request = pack_request(&arena, kind, event);
	struct pending *pending = malloc(sizeof(*pending) + request.len);
	if (!pending)
		abort();
	pending->size = request.len;
	memcpy(pending->request, request.data, request.len);
	STAILQ_INSERT_TAIL(&events.queue, pending, entry);
	events.count++;
	send_next(NULL);
}

void events_publish_about(enum event_kind kind, const char *id)
{
	Wire__TaskEvent event = WIRE__TASK_EVENT__INIT;

	event.id = wire_text(id);
	events_publish(kind, &event.base);
}

bool events_are_pending(void)
{
	return events.count > 0;
}
