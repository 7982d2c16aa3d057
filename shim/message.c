#include "shim/message.h"

#include <string.h>
#include <time.h>

static void *allocate(void *arena, size_t size)
{
	return arena_alloc(arena, 1, size);
}

static void leave_to_arena(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

ProtobufCBinaryData message_pack(struct arena *arena, const ProtobufCMessage *message)
{
	uint8_t *bytes = allocate(arena, protobuf_c_message_get_packed_size(message));

	return (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
}

void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
		     ProtobufCBinaryData bytes)
{
	ProtobufCAllocator allocator = {allocate, leave_to_arena, arena};

	return protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
}

void *message_field(ProtobufCMessage *message, const char *name, ProtobufCType type)
{
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);

	if (!field || field->type != type || field->label == PROTOBUF_C_LABEL_REPEATED)
		return NULL;
	return (char *)message + field->offset;
}

void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
	void *message = allocate(arena, type->sizeof_message);

	protobuf_c_message_init(type, message);
	return message;
}

Wire__Any *any_new(struct arena *arena, const char *type_url, const ProtobufCMessage *message)
{
	Wire__Any *any = message_new(arena, &wire__any__descriptor);

	any->type_url = wire_text(type_url);
	any->value = message_pack(arena, message);
	return any;
}

void *any_unpack(struct arena *arena, const Wire__Any *any, const char *type_name,
		 const ProtobufCMessageDescriptor *type)
{
	size_t length = strlen(any->type_url), wanted = strlen(type_name);

	if (length < wanted || strcmp(any->type_url + length - wanted, type_name) != 0)
		return NULL;
	return message_unpack(arena, type, any->value);
}

int any_parse_json(struct arena *arena, const char *name, const Wire__Any *any, struct json **root,
		   struct error *err)
{
	const char *text = any->value.len > 0 ? (const char *)any->value.data : "";

	return json_parse(arena, name, text, any->value.len, root, err);
}

Wire__Timestamp wire_time_now(void)
{
	Wire__Timestamp stamp = WIRE__TIMESTAMP__INIT;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	stamp.seconds = now.tv_sec;
	stamp.nanos = (int32_t)now.tv_nsec;
	return stamp;
}
