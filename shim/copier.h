/* Pumps one stream of a process, to or from a client that may come and go. It may outlast both. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The copier takes the descriptors, which do not block. */
struct copier_ends {
	int source;
	int sink;
	/* Unless -1, the client's side of a FIFO, held so that the client may come and go. */
	int stand_in;
};

/* `*owner` is the copier for as long as it lasts, then NULL. The rest take that NULL. */
struct copier;
void copier_start(struct copier **owner, struct copier_ends ends);

/* Has `notice` called whenever something was copied. */
void copier_observe(struct copier *copier, void (*notice)(void *context), void *context);

/* From now on the stream ends when the client closes its side. */
void copier_drop_stand_in(struct copier *copier);

/* Copies what can be copied right now. */
void copier_flush(struct copier *copier);

/* Leaves its owner, and ends once what the source holds now has reached a sink that is read. */
void copier_finish(struct copier *copier);
void copier_stop(struct copier *copier);

bool copiers_are_busy(void);
/* Grows whenever any copier copies anything. */
uint64_t copiers_progress(void);
