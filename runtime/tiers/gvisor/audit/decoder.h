/*
 * Turns the messages of gVisor's trace points into activities. It is pure, and fuzzed.
 *
 * gVisor drops a message that is too large for the socket, and, without even a count, one with a
 * text that is not UTF-8. The workload could hide a program behind one odd variable. So what
 * counts is a call's exit, whose message has only numbers. The messages with text come before it,
 * and give the details where they arrive.
 */
#pragma once

#include "base/buffer.h"
#include "runtime/tiers/activity.h"

/* Starts as `{report, context}`. In each table, a newer entry takes the place of an older one. */
struct gvisor_decoder {
	void (*report)(void *context, const struct activity *activity, const struct buffer *text);
	void *context;
	/* The kernel's count, as of its last message. */
	uint32_t dropped;

	/* The call that a thread is in. */
	struct pending_call {
		uint32_t thread;
		/* Whether it has been reported already. */
		bool is_told;
		/* Whether the rest is known. */
		bool has_details, is_truncated, opens_to_write;
		char name[PROGRAM_NAME_SIZE];
		struct buffer text;
	} calls[256];
	struct process_name {
		uint32_t process;
		char text[PROGRAM_NAME_SIZE];
	} names[4096];
	/* A `connect` does not say what kind of socket it is for. */
	struct known_socket {
		uint32_t process, fd;
		bool is_datagram;
	} sockets[1024];
};

/* False for a message that gVisor would not send. */
bool gvisor_decode(struct gvisor_decoder *decoder, const void *message, size_t size);

/* Frees its memory, and readies it for another kernel. */
void gvisor_decoder_reset(struct gvisor_decoder *decoder);
