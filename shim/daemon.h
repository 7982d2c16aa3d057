/* The life of the shim's own process, from its socket to its exit. */
#pragma once

#include "base/error.h"

struct daemon_setup {
	int listener;
	const char *socket_path;
	const char *namespace;
	/* containerd's ttrpc socket, or NULL. */
	const char *events_address;
};

/* Detaches from the caller, whose working directory is a bundle, and serves until it is done. */
int daemon_run(const struct daemon_setup *setup, struct error *err);
