/* Copies one stream of a process. A sink that is full holds up its own source, and nothing else. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The relay takes the descriptors, which do not block. */
struct relay_ends {
	int source;
	int sink;
	/* Unless -1, the client's side of a FIFO, held so that the client may come and go. */
	int stand_in;
};

/* `*owner` is the relay for as long as it lasts, then NULL. The rest take that NULL. */
struct relay;
void relay_start(struct relay **owner, struct relay_ends ends);

/* Has `notice` called whenever something was copied. */
void relay_observe(struct relay *relay, void (*notice)(void *context), void *context);

/* From now on the stream ends when the client closes its side. */
void relay_drop_stand_in(struct relay *relay);

/* Copies what can be copied right now. */
void relay_flush(struct relay *relay);

/* Leaves its owner, and ends once what the source holds now has reached a sink that is read. */
void relay_finish(struct relay *relay);
void relay_stop(struct relay *relay);

bool relays_are_busy(void);
/* Grows whenever any relay copies anything. */
uint64_t relays_progress(void);
