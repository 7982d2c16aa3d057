/* Events for containerd. They arrive in order, and are kept while containerd is away. */
#pragma once

#include "shim/message.h"
#include "shim/wire/events.pb-c.h"

/* `topic` follows "/tasks/", and `type` follows "containerd.events.". */
void events_publish(const char *topic, const char *type, const ProtobufCMessage *event);
/* For the events that only name their task. */
void events_publish_about(const char *topic, const char *type, const char *id);

bool events_are_pending(void);
