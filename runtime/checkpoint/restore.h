/* Has CRIU bring back the processes of an image. */
#pragma once

#include "runtime/checkpoint/surroundings.h"
#include "runtime/linux/cgroup/cgroup.h"

#define RESTORE_LOG_NAME "restore.log"

struct restore {
	struct arena *arena;
	/* With a work path. */
	const struct criu_options *options;
	const struct manifest *manifest;
	const struct plan *plan;
	/* It exists, and has its limits. */
	const struct cgroup *cgroup;
	/* The namespaces that it lacks are made, or opened as the config says. */
	struct surroundings *surroundings;
	/* The resctrl folder that the processes join, or NULL. */
	const char *resctrl_group;
	/* Of its new user namespace, or 0. */
	uid_t namespace_owner;
	/* Unless 0, a process of the cgroup that is not the container's. */
	pid_t bystander;
	/* Unless NULL, where the caller will put the log after a failure. */
	const char *log_path;
	void *context;
	/* Whether the processes come back to the container that they were dumped from. */
	bool is_resume;
	/* For a resume: whether large memory may come back while the processes run. */
	bool is_lazy;
	/* For a resume. Returns the manifest's held file `index`, or -ESRCH if nothing kept it. */
	int (*take_held_file)(void *context, size_t index);
	/* Unless NULL, called when the init has its namespaces. */
	int (*in_namespaces)(void *context, pid_t init, struct error *err);
	/* Called when the processes are whole and checked, and none has run. */
	int (*commit)(void *context, pid_t init, struct error *err);
	/* Asked in a copy of the caller, from before the restore, if that is killed. */
	bool (*has_committed)(void *context);
};

/*
 * Returns a pidfd of the init, which is the caller's child or the zygote's. After a failure, the
 * init has been reaped, and the caller empties the cgroup. See criu.h for the codes that tell of
 * the next try.
 */
int restore_processes(const struct restore *asked, pid_t *init, struct error *err);
