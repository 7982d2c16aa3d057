/*
 * Why a container was ended by something other than its own program, or has lost a process that
 * served it. It is noted before the kill, so a call that holds a lock can still read it afterwards.
 */
#pragma once

#include "runtime/state/container.h"

struct ending {
	/* As a verdict names it, such as "lifetime" or "timeout". Empty if no limit is the cause.
	 */
	char limit[32];
	char message[224];
};

/* Needs no lock. `limit` may be NULL. It replaces an earlier note, unless that names a limit. */
void container_note_ending(const struct container *container, const char *limit,
			   const char *message);

/* False, with `ending` empty, if nothing was noted and the tier's kernel has not crashed. */
bool container_read_ending(const struct container *container, struct ending *ending);
