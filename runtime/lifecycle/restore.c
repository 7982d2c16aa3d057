#include "runtime/checkpoint/restore.h"

#include "base/file.h"
#include "runtime/checkpoint/confinement.h"
#include "runtime/lifecycle/checkpoint.h"
#include "runtime/lifecycle/own_kernel.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/streams.h"

#define LARGEST_LOG (256 << 20)

int container_prepare_restore(struct arena *arena, const struct create_request *create,
			      const struct restore_request *request,
			      struct prepared_restore *prepared, struct error *err)
{
	const char *image = request->criu.image_path;
	struct manifest *manifest = arena_new(arena, struct manifest);
	struct create_request confined = *create;

	*prepared = (struct prepared_restore){*request, .manifest = manifest};
	if (!caller_is_host_root())
		return fail_saying(err, -EPERM, "restore %s: CRIU needs the host's root",
				   create->id);
	if (criu_options_check(&request->criu, err) < 0 ||
	    image_read(arena, image, manifest, err) < 0)
		return err->code;
	if (manifest->pre_dump)
		return refuse(err, "checkpoint %s: it is a pre-dump, which holds only memory",
			      image);
	confined.profile = arena_new(arena, struct profile);
	if (confinement_carry_over(&manifest->profile, create->profile, confined.profile, err) < 0)
		return fail_within(err, "checkpoint %s", image);
	if (container_prepare(arena, &confined, &prepared->container, err) < 0)
		return err->code;
	const struct oci_process *process = prepared->container.config->process;
	if (!process || process->terminal != manifest->terminal)
		return refuse(err,
			      "checkpoint %s: process.terminal has to be %s, as it was at the dump",
			      image, manifest->terminal ? "true" : "false");
	return 0;
}

struct restoring {
	const struct prepared_restore *prepared;
	struct container *container;
	const struct launch_io *io;
	struct surroundings *surroundings;
};

static int run_create_hooks(void *context, pid_t init, struct error *err)
{
	struct container *container = ((struct restoring *)context)->container;
	int result = process_identify(init, &container->record.init);

	if (result < 0)
		return fail(err, result, "identify the restored process");
	container->record.restoring = true;
	return container_write_record(container, err) ?: container_run_create_hooks(container, err);
}

static int commit(void *context, pid_t init, struct error *err)
{
	const struct restoring *restoring = context;
	const struct restore_request *request = &restoring->prepared->request;
	struct container *container = restoring->container;

	(void)init;
	if (request->is_spare && !container->profile->audit)
		container->record.monitored = false;
	if (container_ensure_monitor(container, err) < 0 ||
	    container_notify(container, NOTICE_START, 0, NULL, err) < 0)
		return err->code;
	container->record.restoring = false;
	container_note_surroundings(container, restoring->surroundings);
	return container_write_record(container, err);
}

static bool has_committed(void *context)
{
	return container_was_restored(((struct restoring *)context)->container);
}

static int take_streams(const struct restoring *restoring, struct launched_process *init,
			struct error *err)
{
	struct arena *arena = restoring->container->arena;
	const struct prepared_restore *prepared = restoring->prepared;
	const struct plan *plan = &prepared->container.plan;
	const struct launch_io *io = restoring->io;
	bool terminal = prepared->manifest->terminal;

	for (int number = terminal ? 3 : 0, fd; (fd = launch_io_descriptor(io, number)) >= 0;
	     number++) {
		if ((*surroundings_slot(arena, restoring->surroundings, number) =
			     fcntl(fd, F_DUPFD_CLOEXEC, 3)) < 0)
			return fail(err, -errno, "hand on descriptor %d", fd);
	}
	if (!terminal) {
		streams_give_pipes(io->streams, (uid_t)plan_host_id(&plan->config->os.uid_mappings,
								    plan->process.oci->user.uid));
		return 0;
	}
	init->terminal = surroundings_make_terminal(arena, prepared->manifest, plan,
						    restoring->surroundings, err);
	return init->terminal < 0 ? init->terminal : 0;
}

/* The state's folder is about to go. */
static void rescue_log(const struct container *container, const char *path)
{
	auto_buffer struct buffer log = {};

	if (read_file_at(container->dir, RESTORE_LOG_NAME, LARGEST_LOG, &log) == 0 && log.size > 0)
		replace_file_at(AT_FDCWD, path, log.bytes, log.size, 0600);
}

static int bring_in(struct restoring *restoring, struct launched_process *init, struct error *err)
{
	const struct prepared_restore *prepared = restoring->prepared;
	struct container *container = restoring->container;
	struct criu_options options = prepared->request.criu;
	auto_placeholder struct placeholder placeholder = {};

	if (take_streams(restoring, init, err) < 0 ||
	    container_make_empty_cgroup(container, &prepared->container.plan, &placeholder, err) <
		    0)
		return err->code;
	struct restore restore = {
		container->arena,
		&options,
		prepared->manifest,
		&prepared->container.plan,
		&container->record.cgroup,
		restoring->surroundings,
		.resctrl_group = container->record.resctrl_group,
		.namespace_owner = container->record.namespace_owner,
		.bystander = placeholder.pid,
		.context = restoring,
		.in_namespaces = run_create_hooks,
		.commit = commit,
		.has_committed = has_committed,
	};
	/* The socket of `criu lazy-pages` is in the work folder; else each restore has its own. */
	if (!options.work_path && options.lazy_pages)
		options.work_path = options.image_path;
	if (!options.work_path) {
		options.work_path =
			arena_printf(container->arena, "%s/%s", container->root, container->id);
		restore.log_path =
			arena_printf(container->arena, "%s/" RESTORE_LOG_NAME, options.image_path);
	}
	init->pidfd = restore_processes(&restore, &init->pid, err);
	if (init->pidfd < 0 && restore.log_path)
		rescue_log(container, restore.log_path);
	return init->pidfd < 0 ? init->pidfd : 0;
}

static int store_egress(struct container *container, const struct manifest *manifest,
			struct error *err)
{
	const string_list *names = &manifest->looked_up;
	int result = names->count ? name_files_write_looked_up(container->dir, names) : 0;

	if (result < 0)
		return fail(err, result, "store the names that it has looked up");
	return secrets_write_identity(container, manifest->relay_identity, err);
}

int container_restore(struct arena *arena, const struct prepared_restore *prepared,
		      const struct launch_io *io, struct container *container,
		      struct launched_process *init, struct error *err)
{
	auto_surroundings struct surroundings surroundings = NO_SURROUNDINGS;
	struct restoring restoring = {prepared, container, io, &surroundings};

	*init = (struct launched_process)NO_PROCESS;
	if (container_register(arena, &prepared->container, io, container, err) < 0)
		return err->code;
	int result = store_egress(container, prepared->manifest, err);
	if (result == 0)
		result = container_tier(container)->has_own_kernel
				 ? own_kernel_restore(prepared, io, container, init, err)
				 : bring_in(&restoring, init, err);
	if (container_settle(container, init, result, err) < 0)
		return fail_within(err, "restore %s", prepared->container.request.id);
	return 0;
}
