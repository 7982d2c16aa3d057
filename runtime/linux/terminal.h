/* A workload's own terminal, from the container's devpts. */
#pragma once

#include <sys/types.h>

#include "spec/config.h"

struct terminal {
	int master;
	int peer;
};

/* Makes a terminal for `uid`, and never looks up its peer by a path that the image could bend. */
int terminal_open(int root, uid_t uid, struct terminal *terminal, struct error *err);

/* The same, given the root of a devpts. */
int terminal_open_in(int pts, uid_t uid, struct terminal *terminal, struct error *err);

int terminal_configure(const struct terminal *terminal, const struct oci_console_size *size,
		       bool plain_newlines, struct error *err);

int terminal_mount_console(int root, const struct terminal *terminal, struct error *err);

/* Makes it the standard streams and the controlling terminal of this session leader. */
int terminal_take(const struct terminal *terminal, struct error *err);
