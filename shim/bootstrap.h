/* The start protocol of containerd 2.3: one message on standard input, and one as the answer. */
#pragma once

#include "shim/commands.h"
#include "shim/message.h"

/* Fills in `arguments` if standard input holds that message. An older containerd sends another. */
void bootstrap_read(struct arena *arena, struct shim_arguments *arguments);

/* What `start` prints for the shim's address: that answer, or else the bare address. */
ProtobufCBinaryData bootstrap_answer(struct arena *arena, const struct shim_arguments *arguments,
				     const char *address);
