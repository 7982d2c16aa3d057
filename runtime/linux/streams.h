/* A workload's standard streams: the caller's, or a terminal from the container's devpts. */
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

/* Opens /dev/null inside `root`, and refuses anything but the real device. */
int open_real_null(int root, int flags, struct error *err);

/* Swaps a stream that is the host's /dev/null for the container's, whose mode is its own affair. */
int streams_replace_null(int root, struct error *err);

/* Gives the pipes among `streams` to `uid`, who could not open /dev/stdout otherwise. */
void streams_give_pipes(const int streams[3], uid_t uid);
