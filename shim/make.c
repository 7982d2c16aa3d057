/* Makes a task's container, afresh or from a checkpoint. Runs in a worker. */

#include "runtime/lifecycle/checkpoint.h"
#include "runtime/linux/credentials.h"
#include "runtime/state/notice.h"
#include "shim/options.h"
#include "shim/store.h"
#include "shim/task.h"

struct making {
	struct handler_options options;
	struct launch_io io;
	struct launched_process init;
};

/* containerd has no option for this but runc's; it writes the path as SLICE:PREFIX:NAME. */
static bool names_systemd_scope(const char *path)
{
	const char *colon = path ? strchr(path, ':') : NULL;

	return colon && !strchr(path, '/') && strchr(colon + 1, ':');
}

static int make_as(struct work *work, struct making *making, const char *name, struct error *err)
{
	struct arena *arena = work->arena;
	const Wire__CreateRequest *wanted = work->task->request;
	const Wire__RuncOptions *options = making->options.runc;
	struct oci_config *config = arena_new(arena, struct oci_config);
	struct profile *profile = arena_new(arena, struct profile);

	if (config_from_bundle(arena, wanted->bundle, config, err) < 0 ||
	    profile_load(arena, making->options.profile, profile, err) < 0)
		return err->code;
	/* The pod's other containers reach its namespaces through the pid of this one. */
	if (container_is_pod_holder(wanted->id, config))
		profile->pause = PAUSE_FREEZE;
	else if (idle_read_period(config, profile, &work->outcome.idle_ms, err) < 0)
		return err->code;
	work->outcome.shares_pids = !config_makes_namespace(config, NAMESPACE_PID);
	if (store_note_name(arena, wanted->bundle, name, err) < 0)
		return err->code;

	const struct create_request create = {
		.root = DEFAULT_STATE_ROOT,
		.id = name,
		.bundle = wanted->bundle,
		.config = config,
		.profile = profile,
		.rootless = !caller_is_host_root(),
		.systemd_cgroup =
			options->systemd_cgroup || names_systemd_scope(config->os.cgroups_path),
		.root_overlay = rootfs_overlay_options(wanted->rootfs, wanted->n_rootfs),
		.no_pivot = options->no_pivot_root,
		.no_new_keyring = options->no_new_keyring,
	};
	if (!*wanted->checkpoint) {
		struct prepared_container *prepared = arena_new(arena, struct prepared_container);

		return container_prepare(arena, &create, prepared, err)
			       ?: container_create(arena, prepared, &making->io, &work->container,
						   &making->init, err);
	}

	struct prepared_restore *prepared = arena_new(arena, struct prepared_restore);
	const struct restore_request restore = {
		.criu.image_path = wanted->checkpoint,
		.criu.work_path = text_or_null(options->criu_work_path),
		/* Nothing says how the dump was made, and these only permit. */
		.criu.tcp_established = true,
		.criu.external_unix_sockets = true,
		.criu.file_locks = true,
	};
	if (container_prepare_restore(arena, &create, &restore, prepared, err) < 0)
		return err->code;
	return container_restore(arena, prepared, &making->io, &work->container, &making->init,
				 err);
}

int task_make_container(struct work *work, struct error *err)
{
	const struct task *task = work->task;
	struct outcome *outcome = &work->outcome;
	struct making making = {.init = NO_PROCESS};

	if (handler_options_read(work->arena, task->request->options, &making.options, err) < 0 ||
	    streams_open(work->arena, &task->init->names, task->id, &making.io, &outcome->handles,
			 err) < 0)
		return err->code;
	int result = make_as(work, &making, task->id, err);
	if (result == -EEXIST) {
		outcome->has_second_name = true;
		result = make_as(work, &making, store_second_name(work->arena, task->id), err);
	}
	/* After a failure, the removal needs its lock. */
	container_close(&work->container);
	outcome->pid = making.init.pid;
	return result < 0 ? result : streams_connect(&making.init, &outcome->handles, err);
}
