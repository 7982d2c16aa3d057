/* Writing a container to an image, and making new containers from one. */
#pragma once

#include "runtime/checkpoint/options.h"
#include "runtime/lifecycle/lifecycle.h"

/*
 * Needs the exclusive lock. Takes a container that runs, is frozen or hibernates. Unless it is left
 * running, it has ended on return, as if by SIGKILL. A failure leaves it as it was.
 */
int container_checkpoint(struct container *container, const struct criu_options *options,
			 struct error *err);

struct copy_request {
	/* May be NULL. */
	const char *criu;
	/*
	 * Where the image goes. NULL is where the record has that of its hibernation, from where
	 * the caller removes it; so do the next pause and `delete`.
	 */
	const char *image;
	/*
	 * Unless NULL, the zygote of that name gets the large memory in place of the image, and
	 * `*connection` keeps it there for as long as it is open.
	 */
	const char *zygote;
	int *connection;
	/* As in struct criu_options. A copy of such a kind never starts with a closed connection.
	 */
	bool moves;
	/* Whether there is to be no image, but only `while_still`. */
	bool skips_memory;
	/* Unless NULL, called in another process before the container has gone on from the dump. */
	int (*while_still)(void *context, struct error *err);
	void *context;
};

/* Needs the exclusive lock. Dumps a running container, which goes on even if the caller dies. */
int container_dump_for_copy(struct container *container, const struct copy_request *request,
			    struct error *err);

/*
 * For the program to install. It adds to the image of a hibernated container what else that needs
 * after a reboot, and is called only for one whose record has an `image_link`.
 */
typedef int hibernation_saver(const struct container *container, struct error *err);
void hibernation_set_saver(hibernation_saver *function);

struct restore_request {
	struct criu_options criu;
	/* Whether it gets its lasting id from container_adopt(), and is only audited until then. */
	bool is_spare;
	/* Unless NULL, called once it has its mounts, where a tier's own kernel is yet to see them.
	 */
	void (*before_start)(const struct container *container);
};

struct prepared_restore {
	struct restore_request request;
	struct prepared_container container;
	struct manifest *manifest;
};

/*
 * container_prepare() for a restore: it also checks the image, and refuses one that was made under
 * a looser profile than the request's. The container keeps the image's profile. The config gives
 * the root, the sources of bind mounts, the namespaces to join, the cgroup and the host name.
 */
int container_prepare_restore(struct arena *arena, const struct create_request *create,
			      const struct restore_request *request,
			      struct prepared_restore *prepared, struct error *err);

/*
 * container_create() and container_start() for a restore: the init is a child of the caller, and
 * the container comes back locked. `io` replaces the streams and kept descriptors that the dumped
 * container was made with, wherever its processes have them now. The image is only read.
 */
int container_restore(struct arena *arena, const struct prepared_restore *prepared,
		      const struct launch_io *io, struct container *container,
		      struct launched_process *init, struct error *err);
