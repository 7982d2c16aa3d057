/* The options that containerd's configuration gives a runtime handler. */
#pragma once

#include "shim/message.h"
#include "shim/wire/task.pb-c.h"

struct handler_options {
	/* A profile's name or file, or NULL for the host's default. */
	const char *profile;
	/* All unset unless the handler has the type of containerd's own shim. */
	const Wire__RuncOptions *runc;
};

/* `any` may be NULL. Warns of each option that has no effect. */
int handler_options_read(struct arena *arena, const Wire__Any *any, struct handler_options *options,
			 struct error *err);
