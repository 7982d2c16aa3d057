/* Events for containerd. They arrive in order, and are kept while containerd is away. */
#pragma once

#include "shim/message.h"
#include "shim/wire/events.pb-c.h"

enum event_kind {
	EVENT_CREATE,
	EVENT_START,
	EVENT_EXEC_ADDED,
	EVENT_EXEC_STARTED,
	EVENT_PAUSED,
	EVENT_RESUMED,
	EVENT_CHECKPOINTED,
	EVENT_OOM,
	EVENT_EXIT,
	EVENT_DELETE,
};

/* `address` is containerd's ttrpc socket; with none, events go nowhere. */
void events_start(const char *address, const char *namespace);

void events_publish(enum event_kind kind, const ProtobufCMessage *event);
/* For the events that only name their task. */
void events_publish_about(enum event_kind kind, const char *id);

bool events_are_pending(void);
