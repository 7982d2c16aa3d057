/* What containerd runs the program for. Each prints its answer on standard output. */
#pragma once

#include "base/arena.h"
#include "shim/message.h"

struct shim_arguments {
	const char *namespace;
	const char *id;
	/* containerd's own socket, which tells two instances of it apart. */
	const char *address;
	const char *events_address;
	const char *bundle;
	/* Whether they came by the protocol of bootstrap.c, which has an answer of its own. */
	bool is_bootstrapped;
};

/* Finds or starts the shim for the bundle's pod, and prints its address. */
int command_start(struct arena *arena, const struct shim_arguments *arguments, struct error *err);

/* Removes what a shim has left of a task, also after a crash. */
int command_delete(struct arena *arena, const struct shim_arguments *arguments, struct error *err);

int command_info(struct arena *arena, struct error *err);

/* Fills in `arguments` if standard input holds that message. An older containerd sends another. */
void bootstrap_read(struct arena *arena, struct shim_arguments *arguments);

/* What `start` prints for the shim's address: that answer, or else the bare address. */
ProtobufCBinaryData bootstrap_answer(struct arena *arena, const struct shim_arguments *arguments,
				     const char *address);
