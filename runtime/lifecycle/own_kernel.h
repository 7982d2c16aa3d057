/*
 * Images of a container whose tier has a kernel of its own. Its init saves and loads that kernel's
 * state (see runtime/tiers/orders.h), so CRIU has no part in them. The image has that state, an
 * archive of each writable folder in memory, and a manifest, whose profile names the tier.
 */
#pragma once

#include "runtime/checkpoint/kernel_files.h"
#include "runtime/lifecycle/checkpoint.h"

struct kernel_save {
	/* NULL for none, but only `while_still`, in a tier that `caches_files`. */
	const char *image;
	/* Whether that is the record's, and so counts against the profile's limit. */
	bool claims_room;
	/* Unless NULL, called while the guest stands still. */
	int (*while_still)(void *context, struct error *err);
	void *context;
	enum {
		GUEST_GOES_ON,
		GUEST_ENDS,
		GUEST_HIBERNATES
	} afterwards;
};

/* Needs the exclusive lock. Goes on if the caller dies. A failure leaves the guest as it was. */
int own_kernel_save(struct container *container, const struct kernel_save *save, struct error *err);

/* Needs the exclusive lock. Its failures are those of a restore: see RESTORE_HOPELESS. */
int own_kernel_wake(struct container *container, struct error *err);

/* The work of container_restore(), for a container that is registered. */
int own_kernel_restore(const struct prepared_restore *prepared, const struct launch_io *io,
		       struct container *container, struct launched_process *init,
		       struct error *err);

/* These two need the config, and an init. They are for the image's archives alone. */
int own_kernel_pack_files(const struct container *container, const char *image, struct error *err);
int own_kernel_unpack_files(const struct container *container, const char *image,
			    struct error *err);

static inline struct kernel_files own_kernel_files(const struct container *container)
{
	return (struct kernel_files){container->arena, &container->record.cgroup,
				     container->record.init.pid, container_tier(container)->root,
				     container_tier(container)->knows_its_streams};
}

/* For an order about so many bytes of memory, which an emulated machine is slow to move. */
int64_t own_kernel_deadline(uint64_t bytes);
