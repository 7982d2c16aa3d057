/*
 * runcage-pager fills the regions of a container that has woken: first the pages that it touches,
 * and meanwhile all the others. It ends when none is missing. If it fails, the container is killed.
 */
#pragma once

#include "runtime/checkpoint/memory/layout.h"

/* For less, it would take about as long to start as it saves. */
#define MIN_LAZY_BYTES (16 << 20)

/*
 * The layout is published. Returns the socket for CRIU's userfaultfd; until that is closed, only
 * what is touched is filled. `folder` is the container's.
 */
int pager_start(const struct layout *layout, int image, int folder, const struct cgroup *cgroup,
		struct error *err);

/*
 * Fails, and kills the container, if its pager has failed. Without the guard too, the missing
 * pages then read as zeros. With `waits`, only returns once there is no pager.
 */
int pager_check(int folder, const struct cgroup *cgroup, bool waits, struct error *err);

/* For a container that has no process. Returns whether it has had a pager. */
bool pager_forget(int folder);
