/* Turns a sandbox's options into an OCI config, and that into a container ready to be created. */
#pragma once

#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/options.h"
#include "sandbox/root/root.h"

#define SANDBOX_HOST_NAME "sandbox"

struct sandbox_request {
	/* With the state root, the id and the caller's global options. The rest is filled in. */
	struct create_request create;
	/* As --profile has it. */
	const char *profile;
	const struct sandbox_options *options;
	/* The one command, if it is known: for whoever reads the config. The guest is sent it. */
	string_list command;
	/* If above 0, a terminal on which to show how a pull gets on. */
	int progress;
};

struct prepared_sandbox {
	struct prepared_container container;
	struct call_limits limits;
	struct sandbox_root root;
	/* Returns the leases of a root of its own, should the caller die before they are recorded.
	 */
	int guard;
};

// clang-format off
#define NO_PREPARED_SANDBOX {.root.lock = -1, .guard = -1}
// clang-format on

static inline void prepared_sandbox_close(struct prepared_sandbox *sandbox)
{
	close_fd(&sandbox->root.lock);
	process_dismiss(&sandbox->guard);
}
#define auto_prepared_sandbox __attribute__((cleanup(prepared_sandbox_close)))

/* Makes the cached root and the leases, which the caller returns unless it creates the container.
 */
int sandbox_prepare(struct arena *arena, const struct sandbox_request *request,
		    struct prepared_sandbox *sandbox, struct error *err);

/* Starts a guard that deletes the container if its maker is killed. Returns a pidfd to dismiss. */
int sandbox_guard(const char *root, const char *id, struct error *err);

/* container_create() for a guest, with /dev/null for its own streams. `init` may be NULL. */
int sandbox_create(struct arena *arena, const struct prepared_container *prepared,
		   struct launch_io io, struct container *container, struct launched_process *init,
		   struct error *err);

/* An id that nothing else has, and that can be a host name. */
const char *sandbox_new_id(struct arena *arena, const char *prefix);
