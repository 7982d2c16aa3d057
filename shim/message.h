/* Protocol buffers, packed into and unpacked from an arena. */
#pragma once

#include "base/json.h"
#include "shim/wire/common.pb-c.h"

ProtobufCBinaryData message_pack(struct arena *arena, const ProtobufCMessage *message);

/* NULL if the bytes are no such message. */
void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
		     ProtobufCBinaryData bytes);

/* The place of the field with this name and type, or NULL if the message has none. */
void *message_field(ProtobufCMessage *message, const char *name, ProtobufCType type);

/* An empty message. */
void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type);

Wire__Any *any_new(struct arena *arena, const char *type_url, const ProtobufCMessage *message);
/* NULL unless the type's URL ends with `type_name`, and the value is such a message. */
void *any_unpack(struct arena *arena, const Wire__Any *any, const char *type_name,
		 const ProtobufCMessageDescriptor *type);
/* The OCI's types travel as JSON. `name` starts a message. */
int any_parse_json(struct arena *arena, const char *name, const Wire__Any *any, struct json **root,
		   struct error *err);

Wire__Timestamp wire_time_now(void);

/* protobuf-c declares its strings writable, though packing only reads them. */
static inline char *wire_text(const char *text)
{
	return (char *)text;
}

/* On the wire, an absent string is an empty one. */
static inline const char *text_or_null(const char *text)
{
	return *text ? text : NULL;
}
