/* Copies one stream to another from inside a poll loop, a chunk at a time. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#define RELAY_CHUNK 32768

struct relay {
	/* Neither is owned. `from` becomes -1 when the relay has ended. */
	int from;
	int to;
	size_t start;
	size_t end;
	char *chunk;
	/* The errno of the write that ended it, if one did. */
	int write_error;
};

/* What to poll for; the descriptor is -1 once it has ended. */
struct pollfd relay_interest(const struct relay *relay);

/* Reads or writes once. Returns false if the relay ended with this step. */
bool relay_step(struct relay *relay);

/* Copies what a non-blocking `from` still holds, now that its writer is gone. */
void relay_drain(struct relay *relay);
