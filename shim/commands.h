/* What containerd runs the program for. Each prints its answer on standard output. */
#pragma once

#include "base/arena.h"

struct shim_arguments {
	const char *namespace;
	const char *id;
	/* containerd's own socket, which tells two instances of it apart. */
	const char *address;
	const char *bundle;
};

/* Finds or starts the shim for the bundle's pod, and prints its address. */
int command_start(struct arena *arena, const struct shim_arguments *arguments, struct error *err);

/* Removes what a shim has left of a task, also after a crash. */
int command_delete(struct arena *arena, const struct shim_arguments *arguments, struct error *err);

int command_info(struct arena *arena, struct error *err);
