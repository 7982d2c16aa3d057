/* One ttrpc connection, at either end. It never blocks, whatever the peer does. */
#pragma once

#include "base/loop.h"
#include "shim/message.h"
#include "shim/ttrpc.h"

struct link {
	/* Must not close the link; link_break() has it closed soon after. */
	void (*received)(void *context, const struct ttrpc_frame *frame);
	/* The link is closed by then, and may be freed. */
	void (*closed)(void *context);
	void *context;
	struct watch socket;
	struct ttrpc_reader reader;
	struct buffer unsent;
};

/* Takes a socket that does not block. */
void link_open(struct link *link, int socket);
void link_send(struct link *link, uint32_t stream, enum ttrpc_type type,
	       ProtobufCBinaryData payload);
void link_break(struct link *link);
