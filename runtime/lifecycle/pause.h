/* Pausing a container: by the freezer, or by hibernation, which moves its memory to disk. */
#pragma once

#include "runtime/state/container.h"

enum pause_way {
	/* As the profile says; freezes, with a warning, what cannot hibernate. */
	PAUSE_AS_FITS,
	PAUSE_BY_HIBERNATING,
	PAUSE_BY_FREEZING,
};

/*
 * Both need the exclusive lock, and update `container->record`. With CRIU they take a while, and
 * leave an orphan behind, the keeper, which a subreaper has to reap one day. `criu` may be NULL.
 */
int container_pause(struct container *container, enum pause_way way, const char *criu,
		    struct error *err);
int container_resume(struct container *container, const char *criu, struct error *err);

/* container_status() says STATUS_PAUSED for both ways; this tells them apart. */
bool container_is_hibernated(const struct container *container);
