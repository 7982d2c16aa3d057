/* What a pager knows of one process's addresses, as the kernel's events change them. Pure. */
#pragma once

#include <linux/userfaultfd.h>
#include <stdint.h>

#include "base/arena.h"

struct piece {
	uint64_t start, end;
	/* The pager's own address of what belongs at `start`. */
	uint64_t content;
};
/* In no order. */
typedef ARRAY(struct piece) piece_list;

struct space {
	struct arena arena;
	/* Where the regions are, and those of their pages that have yet to get their content. */
	piece_list mapped, missing;
	/* Moves, unmappings and removals that have been read, and have yet to be followed. */
	ARRAY(struct uffd_msg) events;
};

/* For a fork. */
void space_copy(const struct space *parent, struct space *child);

/*
 * Follows the events. Those of two threads can arrive in the wrong order, so a move to a place that
 * is still taken waits for the event that frees it, unless `is_quiet` says that none will come.
 */
void space_follow(struct space *space, bool is_quiet);

/* Takes a range out of a list. */
void space_cut(struct space *space, piece_list *list, uint64_t start, uint64_t end);

/* The missing piece that holds this address, or NULL. */
const struct piece *space_find(const struct space *space, uint64_t address);
