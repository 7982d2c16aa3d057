#include "sandbox/stream/packet.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define READ_AT_ONCE (256 << 10)

struct field {
	int32_t tag;
	uint32_t size;
};

void packet_add(struct packet *packet, int tag, const void *bytes, size_t size)
{
	if (!bytes)
		return;
	buffer_add(&packet->body, &(struct field){tag, size}, sizeof(struct field));
	buffer_add(&packet->body, bytes, size);
	buffer_add(&packet->body, "", 1);
}

void packet_add_text(struct packet *packet, int tag, const char *text)
{
	packet_add(packet, tag, text, text ? strlen(text) : 0);
}

void packet_add_number(struct packet *packet, int tag, int64_t number)
{
	packet_add(packet, tag, &number, sizeof(number));
}

void packet_add_list(struct packet *packet, int tag, const string_list *list)
{
	for_each(text, *list)
		packet_add_text(packet, tag, *text);
}

/* A field that is malformed ends the body. */
const char *packet_next(const struct packet *packet, int tag, size_t *at, size_t *size)
{
	const struct buffer *body = &packet->body;

	for (struct field field; body->size - *at > sizeof(field);) {
		const char *bytes = body->bytes + *at + sizeof(field);
		memcpy(&field, body->bytes + *at, sizeof(field));
		if (field.size >= body->size - *at - sizeof(field) || bytes[field.size])
			break;
		*at += sizeof(field) + field.size + 1;
		*size = field.size;
		if (field.tag == tag)
			return bytes;
	}
	*size = 0;
	return NULL;
}

const char *packet_bytes(const struct packet *packet, int tag, size_t *size)
{
	return packet_next(packet, tag, &(size_t){0}, size);
}

const char *packet_text(const struct packet *packet, int tag)
{
	return packet_bytes(packet, tag, &(size_t){0});
}

int64_t packet_number(const struct packet *packet, int tag)
{
	int64_t number = 0;
	size_t size;
	const char *bytes = packet_bytes(packet, tag, &size);

	if (bytes && size == sizeof(number))
		memcpy(&number, bytes, size);
	return number;
}

string_list packet_list(struct arena *arena, const struct packet *packet, int tag)
{
	string_list list = {};
	size_t at = 0, size;

	for (const char *text; (text = packet_next(packet, tag, &at, &size));)
		*array_push(arena, &list) = arena_string(arena, text);
	return list;
}

void packet_write(const struct packet *packet, struct buffer *out)
{
	const struct packet_head head = {packet->kind, packet->body.size};

	buffer_add(out, &head, sizeof(head));
	buffer_add(out, buffer_text(&packet->body), packet->body.size);
}

int packet_take(struct buffer *in, size_t limit, struct packet *packet)
{
	struct packet_head head;

	if (in->size < sizeof(head))
		return 0;
	memcpy(&head, in->bytes, sizeof(head));
	if (head.size > limit)
		return -EMSGSIZE;
	if (head.size > in->size - sizeof(head))
		return 0;
	packet->kind = head.kind;
	packet->body.size = 0;
	buffer_add(&packet->body, in->bytes + sizeof(head), head.size);
	buffer_consume(in, sizeof(head) + head.size);
	return 1;
}

int packet_send(int socket, const struct packet *packet, const struct fd_list *fds)
{
	auto_buffer struct buffer bytes = {};

	packet_write(packet, &bytes);
	return send_with_fds(socket, bytes.bytes, bytes.size, fds ? fds->fds : NULL,
			     fds ? fds->count : 0);
}

/* Room is made as the bytes come, so a size that is only claimed costs nothing. */
static int receive_bytes(int socket, size_t size, int64_t deadline, struct buffer *bytes,
			 struct fd_list *fds)
{
	while (bytes->size < size) {
		size_t part = MIN(size - bytes->size, READ_AT_ONCE);
		auto_fd_list struct fd_list sent = {};
		int count = wait_readable(socket, deadline)
				    ?: receive_with_fds(socket, buffer_reserve(bytes, part), part,
							&sent);
		if (count <= 0)
			return count && count != -ECONNRESET ? count : -EPIPE;
		buffer_commit(bytes, count);
		if (fds && !fds->count) {
			*fds = sent;
			sent.count = 0;
		}
	}
	return 0;
}

int packet_receive(int socket, size_t limit, int64_t deadline, struct packet *packet,
		   struct fd_list *fds)
{
	struct packet_head head;

	packet->body.size = 0;
	int result = receive_bytes(socket, sizeof(head), deadline, &packet->body, fds);
	if (result < 0)
		return result;
	memcpy(&head, packet->body.bytes, sizeof(head));
	packet->kind = head.kind;
	buffer_consume(&packet->body, sizeof(head));
	return head.size > limit ? -EMSGSIZE
				 : receive_bytes(socket, head.size, deadline, &packet->body, NULL);
}
