/* Makes a task's container, afresh, from a checkpoint or from a warm image. Runs in a worker. */

#include "base/cleanup.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/lifecycle/approval.h"
#include "runtime/lifecycle/checkpoint.h"
#include "runtime/lifecycle/hibernation/warm_store.h"
#include "runtime/linux/credentials.h"
#include "runtime/state/notice.h"
#include "shim/options.h"
#include "shim/store.h"
#include "shim/task.h"

struct making {
	struct work *work;
	struct handler_options options;
	/* As they were read. An attempt changes them, so the next one reads them again. */
	struct oci_config *config;
	struct profile *profile;
	struct launch_io io;
	struct launched_process init;
};

/* containerd has no option for this but runc's; it writes the path as SLICE:PREFIX:NAME. */
static bool names_systemd_scope(const char *path)
{
	const char *colon = path ? strchr(path, ':') : NULL;

	return colon && !strchr(path, '/') && strchr(colon + 1, ':');
}

static int read_bundle(struct making *making, struct error *err)
{
	struct arena *arena = making->work->arena;

	if (making->config)
		return 0;
	making->config = arena_new(arena, struct oci_config);
	making->profile = arena_new(arena, struct profile);
	return config_from_bundle(arena, making->work->task->request->bundle, making->config, err)
		       ?: profile_load(arena, making->options.profile, making->profile, err);
}

/* Afresh if `criu` is NULL. */
static int make_as(struct making *making, const struct criu_options *criu, const char *name,
		   struct error *err)
{
	struct work *work = making->work;
	struct arena *arena = work->arena;
	const Wire__CreateRequest *wanted = work->task->request;
	const Wire__RuncOptions *options = making->options.runc;

	if (read_bundle(making, err) < 0)
		return err->code;
	struct oci_config *config = making->config;
	struct profile *profile = making->profile;
	making->config = NULL;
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
	if (!criu) {
		struct prepared_container *prepared = arena_new(arena, struct prepared_container);

		return container_prepare(arena, &create, prepared, err)
			       ?: container_create(arena, prepared, &making->io, &work->container,
						   &making->init, err);
	}

	struct prepared_restore *prepared = arena_new(arena, struct prepared_restore);
	return container_prepare_restore(arena, &create, &(struct restore_request){*criu}, prepared,
					 err)
		       ?: container_restore(arena, prepared, &making->io, &work->container,
					    &making->init, err);
}

static int make(struct making *making, const struct criu_options *criu, struct error *err)
{
	struct work *work = making->work;

	int result = make_as(making, criu, work->task->id, err);
	work->outcome.has_second_name = result == -EEXIST;
	if (result == -EEXIST)
		result = make_as(making, criu, store_second_name(work->arena, work->task->id), err);
	return result;
}

static int begin(struct making *making, const char **key, struct error *err)
{
	struct arena *arena = making->work->arena;
	const Wire__CreateRequest *request = making->work->task->request;

	if (handler_options_read(arena, request->options, &making->options, err) < 0 ||
	    read_bundle(making, err) < 0)
		return err->code;
	if (*request->checkpoint || container_is_pod_holder(request->id, making->config) ||
	    !string_map_get(&making->config->annotations, WARM_ANNOTATION))
		return 0;
	return warm_make_key(arena, request, making->profile, key, err);
}

static int open_streams(struct making *making, struct error *err)
{
	struct work *work = making->work;

	return streams_open(work->arena, &work->task->init->names, work->task->id, &making->io,
			    &work->outcome.handles, err);
}

static int make_cold(struct making *making, const char *key, struct error *err)
{
	struct work *work = making->work;

	work->outcome.has_warm_key = key != NULL;
	if (key && warm_note_key(work->arena, work->task->request->bundle, key, err) < 0)
		return err->code;
	return make(making, NULL, err);
}

static int make_from_checkpoint(struct making *making, struct error *err)
{
	const struct criu_options criu = {
		.image_path = making->work->task->request->checkpoint,
		.work_path = text_or_null(making->options.runc->criu_work_path),
		/* Nothing says how the dump was made, and these only permit. */
		.tcp_established = true,
		.external_unix_sockets = true,
		.file_locks = true,
	};

	return make(making, &criu, err);
}

static int find_warm(const struct making *making, const char *key, const char **path)
{
	return key ? warm_store_find(making->work->arena, DEFAULT_STATE_ROOT, making->profile, key,
				     path)
		   : -ENOENT;
}

static int start_warm_or_cold(struct making *making, const char *key, struct error *err)
{
	struct work *work = making->work;
	struct criu_options criu = {.zygote_link = &work->outcome.handles.zygote};
	bool asks = profile_has_approver(making->profile);
	auto_close int image = find_warm(making, key, &criu.image_path);

	if (image >= 0) {
		criu.zygote = criu.image_path;
		int result = make(making, &criu, err);
		/* A refusal is no fault of the image's, and nobody is asked twice. */
		if (result == 0 || (asks && result == -EACCES))
			return result;
		criu_forget_log(err);
		warning("task %s starts cold: %s", work->task->id, err->message);
		warm_store_drop(image);
		close_fd(&image);
		close_fd(criu.zygote_link);
	}
	return make_cold(making, key, err) ?: container_start(&work->container, err);
}

static int finish(struct making *making, int result, struct error *err)
{
	struct outcome *outcome = &making->work->outcome;

	/* After a failure, the removal needs its lock. */
	container_close(&making->work->container);
	outcome->pid = making->init.pid;
	return result < 0 ? result : streams_connect(&making->init, &outcome->handles, err);
}

int task_make_container(struct work *work, struct error *err)
{
	struct making making = {work, .init = NO_PROCESS};
	const char *key = NULL, *path;

	if (*work->task->request->checkpoint)
		return 0;
	if (begin(&making, &key, err) < 0)
		return err->code;
	auto_close int image = find_warm(&making, key, &path);
	if (image >= 0)
		return 0;
	return finish(&making, open_streams(&making, err) ?: make_cold(&making, key, err), err);
}

int task_restore_container(struct work *work, struct error *err)
{
	struct making making = {work, .init = NO_PROCESS};
	const char *key = NULL;

	if (begin(&making, &key, err) < 0 || open_streams(&making, err) < 0)
		return err->code;
	int result = *work->task->request->checkpoint ? make_from_checkpoint(&making, err)
						      : start_warm_or_cold(&making, key, err);
	return finish(&making, result, err);
}
