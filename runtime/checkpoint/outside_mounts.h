/* Takes out of a dump the mounts that come from the host, and supplies them again at a restore. */
#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/request.h"
#include "runtime/checkpoint/stage.h"

struct mounted_container {
	const struct plan *plan;
	const struct cgroup *cgroup;
};

/* Lists them in the manifest and the request. */
int mounts_leave_out(const struct mounted_container *container, pid_t init, struct request *request,
		     struct manifest *manifest, struct error *err);

/* Also supplies the root. `pts` is the devpts of the terminal, or -1. */
int mounts_supply(const struct mounted_container *container, const struct manifest *manifest,
		  int pts, struct request *request, struct stage *stage, struct error *err);
