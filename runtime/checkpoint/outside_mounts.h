/* Takes out of a dump the mounts that come from the host, and supplies them again at a restore. */
#pragma once

#include "runtime/checkpoint/request.h"
#include "runtime/checkpoint/restore.h"
#include "runtime/checkpoint/stage.h"
#include "runtime/checkpoint/subject.h"

/* Lists them in the manifest and the request, and all mounts in the subject. */
int mounts_leave_out(struct subject *subject, struct request *request, struct error *err);

/* The stage owns these. */
struct supplied_mounts {
	int root;
	/* For each of the manifest's mounts; -1 unless it is a bind mount. */
	fd_array trees;
};

int mounts_supply(const struct restore *restore, struct request *request,
		  struct supplied_mounts *supplied, struct error *err);

/* For both sides: what CRIU calls the manifest's mount `index`, and whether `path` is a device. */
const char *mounts_key(struct arena *arena, size_t index);
bool mounts_plan_device(const struct plan *plan, const char *path);
