#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "hooks/run.h"
#include "runtime/lifecycle/approval.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/linux/resctrl.h"

static const char *given_root(const struct prepared_container *prepared)
{
	return prepared->unmapped_root ?: prepared->config->root.path;
}

/* Podman shows its user what `start` says, and puts what `create` says into the container's log. */
static void warn_of_profile(struct container *container, const struct prepared_container *prepared)
{
	const struct profile *profile = prepared->request.profile;
	const char *manager =
		string_map_get(&prepared->config->annotations, "io.container.manager");
	string_list warnings =
		spell_deliberate_changes(container->arena, profile, &prepared->changes);

	if (profile->unenforced)
		warning("the profile %s is not enforced; %s tells what it would stop",
			profile->name, profile->audit);
	if (text_is(manager, "libpod"))
		container->record.warnings = warnings;
	else
		for_each(message, warnings)
			urgent_warning("%s", *message);
}

static int fill_record(struct container *container, const struct prepared_container *prepared,
		       struct error *err)
{
	const struct create_request *request = &prepared->request;
	struct record *record = &container->record;

	*record = (struct record){
		.version = RECORD_VERSION,
		.bundle = request->bundle,
		.rootfs = given_root(prepared),
		.created = arena_string(container->arena, timestamp_now().text),
		.cgroup = prepared->cgroup,
		.leases = request->leases,
		.namespace_owner = request->namespace_owner,
		.foreign_monitor = request->foreign_monitor,
		.systemd_cgroup = request->systemd_cgroup,
		.no_pivot = request->no_pivot,
		.no_new_keyring = request->no_new_keyring,
		.mounted_on_host = !prepared->plan.filesystem.has_namespace,
		.loopback_only = prepared->plan.loopback_only,
		.isolation = request->profile->isolation,
		.has_hooks = hooks_exist(&prepared->config->hooks),
		.has_door = request->has_door,
		.attended = request->attended,
		.monitored =
			container_needs_monitor(request->id, prepared->config, request->profile),
	};
	warn_of_profile(container, prepared);
	const struct oci_intel_rdt *rdt = prepared->config->os.intel_rdt;
	if (rdt && resctrl_locate(container->arena, RESCTRL_ROOT, rdt, request->id,
				  &record->resctrl_group, &record->resctrl_made, err) < 0)
		return err->code;
	int result = process_identify(getpid(), &record->creator);
	if (result == 0 && record->mounted_on_host)
		result = rootfs_mount_id(record->rootfs, &record->covered_mount);
	return result < 0 ? fail(err, result, "describe container %s", container->id) : 0;
}

static int store(struct container *container, const struct prepared_container *prepared,
		 struct error *err)
{
	container->config = prepared->config;
	container->profile = prepared->request.profile;
	if (prepared->request.notify && mkdirat(container->dir, NOTIFY_FOLDER, 0755) < 0)
		return fail(err, -errno, "make the folder of the notification socket");
	if (container_has_egress(container->id, container->config, container->profile) &&
	    name_files_make(container->dir, &prepared->name_files, container->profile, err) < 0)
		return err->code;
	/* The record comes last: a folder without one holds nothing else to undo. */
	if (cgroup_check_unused(&prepared->cgroup, err) < 0 ||
	    fill_record(container, prepared, err) < 0 ||
	    container_write_config(container, err) < 0 ||
	    container_write_origins(container, &prepared->changes, err) < 0 ||
	    container_write_record(container, err) < 0)
		return err->code;
	record_keep_first(container->dir);
	return 0;
}

/* Until it is locked, a `delete` can remove the folder, and another `create` make the next. */
static int take_folder(struct arena *arena, const char *root, const char *id,
		       struct container *container, struct error *err)
{
	const char *path = arena_printf(arena, "%s/%s", root, id);
	int result = or_errno(mkdir(path, 0700));

	if (result == -ENOENT)
		result = make_directories(root, 0700) ?: or_errno(mkdir(path, 0700));
	if (result == -EEXIST)
		return container_fail_taken(id, err);
	if (result < 0)
		return fail(err, result, "make %s", path);

	result = container_open_folder(arena, root, id, container, err);
	if (result == 0 && TEMP_FAILURE_RETRY(flock(container->dir, LOCK_EX)) < 0)
		result = fail(err, -errno, "lock container %s", id);
	if (result == 0 && !record_is_missing(container->dir))
		result = container_fail_taken(id, err);
	if (result == 0)
		return 0;
	container_close(container);
	rmdir(path);
	return result;
}

static int take_id(struct arena *arena, const struct prepared_container *prepared,
		   const struct launch_io *io, struct container *container, struct error *err)
{
	const struct create_request *request = &prepared->request;
	const struct container planned = {
		.arena = arena,
		.id = request->id,
		.dir = -1,
		.record = {.bundle = request->bundle, .rootfs = given_root(prepared)},
		.config = prepared->config,
		.profile = request->profile,
	};

	/* First, so that a refusal has nothing to undo and a slow answer holds no lock. */
	if (!request->own_approval &&
	    container_approve(&planned, &(struct approval){"start"}, err) < 0)
		return err->code;
	if (take_folder(arena, request->root, request->id, container, err) < 0)
		return err->code;
	if (store(container, prepared, err) == 0) {
		if (io->dies_with_parent)
			container->record.tied_to = container->record.creator;
		return 0;
	}
	/* If a `delete` came first, the name may be another container's by now. */
	if (!container_is_deleted(container))
		remove_tree_at(AT_FDCWD, arena_printf(arena, "%s/%s", request->root, request->id));
	container_close(container);
	return err->code;
}

int container_register(struct arena *arena, const struct prepared_container *prepared,
		       const struct launch_io *io, struct container *container, struct error *err)
{
	struct prepared_container leased = *prepared;
	struct error later;

	*container = (struct container)NO_CONTAINER;
	int result = user_namespace_lease(arena, &leased, err)
			     ?: take_id(arena, &leased, io, container, err);
	if (result < 0 && leases_return(&leased.request.leases, &later) < 0)
		warning("%s", later.message);
	if (result < 0 || !prepared->unmapped_root)
		return result;
	if (mapped_root_mount(arena, prepared, err) == 0)
		return 0;
	return container_settle(container, &(struct launched_process)NO_PROCESS, err->code, err);
}

static int record_init(void *context, pid_t pid, struct error *err)
{
	struct container *container = context;
	int result = process_identify(pid, &container->record.init);

	if (result < 0)
		return fail(err, result, "identify the container's process");
	const char *group = container->record.resctrl_group;
	if (group && (resctrl_create(group, container->config->os.intel_rdt, err) < 0 ||
		      resctrl_join(group, pid, err) < 0))
		return err->code;
	return container_write_record(container, err);
}

void container_warn_of_limits(const struct container *container)
{
	auto_buffer struct buffer names = {};

	for_each(name, container->record.unenforced) {
		if (text_is(*name, "swap"))
			urgent_warning(
				"the limit on swap is not enforced: this kernel does not count swap by cgroup");
		else if (!text_is(*name, "low ports"))
			buffer_printf(&names, "%s%s", names.size ? ", " : "", *name);
	}
	if (names.size)
		urgent_warning(
			"these limits are not enforced, as this user has no cgroup for them: %s",
			names.bytes);
}

int container_settle(struct container *container, struct launched_process *init, int result,
		     const struct error *err)
{
	struct error cleanup;

	if (result == 0) {
		if (string_list_has(&container->record.unenforced, "low ports"))
			warning("ports below 1024 may be refused: opening them in a network that runcage did not make takes root and cgroup v2");
		container_warn_of_limits(container);
		return 0;
	}
	container->start_failure = err->message;
	if (container_destroy(container, &cleanup) < 0)
		warning("%s", cleanup.message);
	else if (init->pidfd >= 0)
		process_reap(init->pidfd);
	launched_process_close(init);
	container_close(container);
	return result;
}

int container_launch_init(struct container *container, const struct plan *plan,
			  const struct launch_io *io, struct launched_process *init,
			  struct error *err)
{
	for (int number = 0, fd; (fd = launch_io_descriptor(io, number)) >= 0; number++)
		inherited_add(container->arena, &container->record.inherited, fd);
	struct launch launch = container_launch(container, plan, io);
	launch.callbacks.cloned = record_init;
	return launch_init(&launch, container->dir, init, &container->record.unenforced, err);
}

int container_create(struct arena *arena, const struct prepared_container *prepared,
		     const struct launch_io *io, struct container *container,
		     struct launched_process *init, struct error *err)
{
	if (container_register(arena, prepared, io, container, err) < 0)
		return err->code;
	int result = container_launch_init(container, &prepared->plan, io, init, err);
	if (result == 0 && !prepared->request.own_approval)
		result = container_ensure_monitor(container, err);
	return container_settle(container, init, result, err);
}
