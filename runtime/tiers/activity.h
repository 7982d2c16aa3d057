/*
 * What a tier's own kernel has seen of the workload, on its way to the audit log. The kernel's
 * bytes are the workload's to corrupt, so a worker without privileges, runcage-audit, reads them.
 * It sends the monitor one message for each activity: this head, and then a text.
 *
 * The monitor sends a byte to have it catch up. The worker ends when the monitor hangs up.
 */
#pragma once

#include "spec/egress_rules.h"

/* That are logged of the arguments before the last, and of the last. */
#define MAX_ARGUMENT_BYTES 32768
#define MAX_ACTIVITY_TEXT (2 * MAX_ARGUMENT_BYTES)
/* As Linux cuts a program's name. */
#define PROGRAM_NAME_SIZE 16

enum activity_kind {
	/* The text has the arguments, each ended by a NUL. */
	ACTIVITY_EXECUTION,
	ACTIVITY_CONNECTION,
	/* The text is the call's path, if that is known. */
	ACTIVITY_REFUSED_CALL,
	/* The kernel has dropped `count` reports. */
	ACTIVITY_LOST,
	/* All has been sent that happened before the monitor asked. */
	ACTIVITY_CAUGHT_UP,
	/* The text says why the worker cannot go on. */
	ACTIVITY_FAILURE,
};

/* Any bytes are a valid one, but for the NUL that ends `name`. */
struct activity {
	uint32_t kind;
	/* Of the program; empty if it is not known. */
	char name[PROGRAM_NAME_SIZE];
	union {
		uint8_t is_truncated;
		struct {
			struct ip_address address;
			uint16_t port;
			uint8_t is_datagram;
		} connection;
		struct {
			uint64_t arguments[6];
			int32_t number, error;
			/* As the container knows it. */
			uint32_t uid;
			uint8_t opens_to_write;
		} call;
		uint32_t count;
	};
};

/* Waits for room. Returns 0 or a negative errno. */
int activity_send(int monitor, const struct activity *activity, const char *text, size_t size);
