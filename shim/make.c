/* Makes a task's container, afresh or from a checkpoint. Runs in a worker. */

#include "runtime/lifecycle/checkpoint.h"
#include "runtime/linux/privilege.h"
#include "runtime/state/notice.h"
#include "shim/options.h"
#include "shim/store.h"
#include "shim/task.h"

struct making {
	struct arena *arena;
	const struct task *task;
	struct runtime_options options;
	struct create_request request;
	struct launch_io io;
	struct container container;
	struct launched_process init;
};

/* containerd has no option for this but runc's; it writes the path as SLICE:PREFIX:NAME. */
static bool names_systemd_scope(const char *path)
{
	const char *colon = path ? strchr(path, ':') : NULL;

	return colon && !strchr(path, '/') && strchr(colon + 1, ':');
}

static int read_request(struct making *making, const char *name, struct outcome *outcome,
			struct error *err)
{
	struct arena *arena = making->arena;
	const char *bundle = making->task->request->bundle;
	struct oci_config *config = arena_new(arena, struct oci_config);
	struct profile *profile = arena_new(arena, struct profile);

	if (config_from_bundle(arena, bundle, config, err) < 0 ||
	    profile_load(arena, making->options.profile, profile, err) < 0)
		return err->code;
	/* The pod's other containers reach its namespaces through the pid of this one. */
	if (container_is_pod_holder(making->task->id, config))
		profile->pause = PAUSE_FREEZE;
	else if (idle_read_period(config, profile, &outcome->idle_ms, err) < 0)
		return err->code;
	outcome->shares_pids = !config_makes_namespace(config, NAMESPACE_PID);
	making->request = (struct create_request){
		.root = DEFAULT_STATE_ROOT,
		.id = name,
		.bundle = bundle,
		.config = config,
		.profile = profile,
		.rootless = !caller_is_host_root(),
		.systemd_cgroup = making->options.systemd_cgroup ||
				  names_systemd_scope(config->os.cgroups_path),
		.no_pivot = making->options.no_pivot,
		.no_new_keyring = making->options.no_new_keyring,
	};
	return 0;
}

static int create(struct making *making, struct error *err)
{
	struct prepared_container *prepared = arena_new(making->arena, struct prepared_container);

	return container_prepare(making->arena, &making->request, prepared, err)
		       ?: container_create(making->arena, prepared, &making->io, &making->container,
					   &making->init, err);
}

static int restore(struct making *making, struct error *err)
{
	struct prepared_restore *prepared = arena_new(making->arena, struct prepared_restore);
	const struct restore_request request = {
		.criu.image_path = making->task->request->checkpoint,
		.criu.work_path = making->options.criu_work_path,
		/* Nothing says how the dump was made, and these only permit. */
		.criu.tcp_established = true,
		.criu.external_unix_sockets = true,
		.criu.file_locks = true,
	};

	if (container_prepare_restore(making->arena, &making->request, &request, prepared, err) < 0)
		return err->code;
	return container_restore(making->arena, prepared, &making->io, &making->container,
				 &making->init, err);
}

static int make_as(struct making *making, const char *name, struct outcome *outcome,
		   struct error *err)
{
	if (read_request(making, name, outcome, err) < 0 ||
	    store_note_name(making->arena, making->request.bundle, name, err) < 0)
		return err->code;
	return *making->task->request->checkpoint ? restore(making, err) : create(making, err);
}

int task_make_container(const struct task *task, struct arena *arena, struct outcome *outcome,
			struct error *err)
{
	struct making making = {arena, task, .container = NO_CONTAINER, .init = NO_PROCESS};

	if (runtime_options_read(arena, task->request->options, &making.options, err) < 0 ||
	    streams_open(arena, &task->init->names, task->namespace, task->id, &making.io,
			 &outcome->handles, err) < 0)
		return err->code;
	int result = make_as(&making, task->id, outcome, err);
	if (result == -EEXIST) {
		outcome->has_second_name = true;
		result = make_as(&making, store_second_name(arena, task->namespace, task->id),
				 outcome, err);
	}
	container_close(&making.container);
	outcome->pid = making.init.pid;
	return result < 0 ? result : streams_connect(&making.init, &outcome->handles, err);
}
