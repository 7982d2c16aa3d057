/*
 * Packets, for two processes that take turns and may block: a head, and a body of tagged fields.
 * Nothing is parsed ahead. Each look for a field stays within the body, whoever has written it.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/socket.h"

struct packet_head {
	int32_t kind;
	uint32_t size;
};

/* Starts as `{kind}`. A negative kind is an errno. */
struct packet {
	int32_t kind;
	struct buffer body;
};

static inline void packet_release(struct packet *packet)
{
	buffer_release(&packet->body);
}
#define auto_packet __attribute__((cleanup(packet_release)))

/* A tag may be used many times. NULL adds nothing. */
void packet_add(struct packet *packet, int tag, const void *bytes, size_t size);
void packet_add_text(struct packet *packet, int tag, const char *text);
void packet_add_number(struct packet *packet, int tag, int64_t number);
void packet_add_list(struct packet *packet, int tag, const string_list *list);

/* The next with that tag from `*at` on, or NULL. It lies in the body, and a NUL follows it. */
const char *packet_next(const struct packet *packet, int tag, size_t *at, size_t *size);
/* The first. */
const char *packet_bytes(const struct packet *packet, int tag, size_t *size);
const char *packet_text(const struct packet *packet, int tag);
/* 0 if there is none. */
int64_t packet_number(const struct packet *packet, int tag);
/* Copies of all with that tag. */
string_list packet_list(struct arena *arena, const struct packet *packet, int tag);

/* Appends it as it is sent. */
void packet_write(const struct packet *packet, struct buffer *out);
/* Takes one from the front of `in`. Returns 1, 0 if it is not all there, or -EMSGSIZE. */
int packet_take(struct buffer *in, size_t limit, struct packet *packet);

/* These are for a stream socket, and return 0 or a negative errno. `fds` may be NULL. */
int packet_send(int socket, const struct packet *packet, const struct fd_list *fds);
/* Reads no further than its end. -EPIPE if the stream ends first. */
int packet_receive(int socket, size_t limit, int64_t deadline, struct packet *packet,
		   struct fd_list *fds);
