/* The kernel maps the ids of no overlay, so one is made from idmapped mounts of its parts. */
#pragma once

#include "runtime/linux/mount/calls.h"

struct mapped_overlay {
	/* Its parameters name the parts by absolute paths. */
	struct file_system file_system;
	int user_namespace;
	/*
	 * If NULL, only the layers are mapped. Otherwise `upperdir` is too, and the overlay works
	 * in a folder of this name in `workdir`, so that another overlay can go on using that.
	 */
	const char *work_name;
};

/* Returns a new tree that is attached nowhere. */
int mapped_overlay_open(const struct mapped_overlay *overlay, struct error *err);
