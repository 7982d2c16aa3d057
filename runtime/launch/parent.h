/* The parent's half of the conversation with a child. */
#pragma once

#include "runtime/launch/child.h"
#include "runtime/linux/mount/rootfs.h"

struct parent {
	const struct launch *launch;
	int channel;
	struct launched_process *process;
	/* Whether a wait has to heed the interrupts that a foreground caller has blocked. */
	bool may_stall;
	struct last_id_map id_map;
};

/* Clones the child, through a first stage if `staged`, and fills in `parent->process`. */
int parent_spawn(struct parent *parent, struct child *child, bool staged, struct error *err);

/* Does what the process asks for until it is ready; that message is left unanswered. */
int parent_serve(struct parent *parent, struct error *err);

/* Returns once the process has executed its program, which closes the channel. */
int parent_await_exec(struct parent *parent, struct error *err);

/* Ends a process whose start failed, and says how it died if it did so without a word. */
int parent_abandon(struct parent *parent, struct error *err);
