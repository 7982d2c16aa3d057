#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mount.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/checkpoint/dump.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/linux/resctrl.h"
#include "runtime/state/history.h"

#define DEATH_TIMEOUT_MS 30000
#define LOOK_AGAIN_MS 10
#define MAX_TRIES 100

static int end_processes(const struct container *container, struct error *err)
{
	auto_close int init = process_open(&container->record.init);

	if (init >= 0)
		process_signal(init, SIGKILL);
	else if (init != -ESRCH)
		return fail(err, init, "find the process of container %s", container->id);
	if (cgroup_destroy(&container->record.cgroup, err) < 0)
		return err->code;
	/* With no cgroup, only the end of the init shows that its PID namespace is empty. */
	if (init >= 0 && container->record.cgroup.directories.count == 0 &&
	    wait_readable(init, clock_now_ms() + DEATH_TIMEOUT_MS) < 0)
		return fail_saying(err, -EBUSY, "the process of container %s does not end",
				   container->id);
	return 0;
}

/* SIGKILL takes no lock, and may be adding its mark or removing an image just now. */
static int remove_folder(const struct container *container, struct error *err)
{
	const char *path = arena_printf(container->arena, "%s/%s", container->root, container->id);
	int result = -ENOTEMPTY;

	for (int tries = 0; (result == -ENOTEMPTY || result == -ENOENT) && tries < MAX_TRIES;
	     tries++) {
		result = remove_tree_at(AT_FDCWD, path);
		/* The removal enters no mount, and has stopped at a mapped root. */
		if (result < 0 &&
		    umount2(arena_printf(container->arena, "%s/" MAPPED_ROOT_NAME, path),
			    MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
			result = -ENOTEMPTY;
	}
	return result < 0 ? fail(err, result, "remove %s", path) : 0;
}

int container_destroy(struct container *container, struct error *err)
{
	const struct record *record = &container->record;
	struct end_report report;
	struct error failure;

	/* First, while the cgroup still shows which limits were hit. */
	container_report_end(container, &report);
	container_notify(container, NOTICE_DESTROY, 0, NULL, &failure);
	if (end_processes(container, err) < 0 || hibernation_discard(container, err) < 0 ||
	    resctrl_destroy(&record->resctrl_made, err) < 0)
		return err->code;
	if (record->mounted_on_host &&
	    rootfs_uncover(record->rootfs, record->covered_mount, err) < 0)
		return err->code;

	if (leases_return(&record->leases, err) < 0)
		return err->code;
	bool hooks_are_lost = record->has_hooks && container_read_config(container, &failure) < 0;
	if (hooks_are_lost)
		warning("no poststop hook is run: %s", failure.message);
	/* While the id is still taken, so that its next container comes later in the history. */
	history_add(container->root, &report);
	if (remove_folder(container, err) < 0)
		return err->code;
	container_unlock(container);
	return hooks_are_lost ? 0 : container_run_hooks(container, HOOK_POSTSTOP, err);
}

/* The cgroup is where the config puts it, and its mark shows whether it is this container's. */
static int destroy_unrecorded(struct container *container, struct error *err)
{
	struct error ignored;
	bool has_config = container_read_config(container, &ignored) == 0;
	const char *path = has_config ? container->config->os.cgroups_path : NULL;
	const struct cgroup_request where = {
		.path = path,
		.name = container_cgroup_name(container->arena, container->root, container->id),
		.systemd = path && path[0] != '/' && strchr(path, ':'),
		.rootless = !caller_is_host_root(),
	};
	struct cgroup cgroup;

	if (cgroup_locate(container->arena, &where, &cgroup, &ignored) == 0 &&
	    cgroup_destroy(&cgroup, err) < 0)
		return err->code;
	return remove_folder(container, err);
}

static int destroy_damaged(struct container *container, struct error *err)
{
	struct record *record = &container->record;
	struct error ignored;

	if (record_read_first(container->arena, container->dir, record, &ignored) < 0)
		return destroy_unrecorded(container, err);
	if (faccessat(container->dir, DUMP_LOG_NAME, F_OK, 0) == 0 &&
	    container_read_config(container, &ignored) == 0)
		image_store_locate(container, &record->hibernation.image, &ignored);
	return container_destroy(container, err);
}

/* A `create` or `start` that waits for a hook or the init holds the lock until the init ends. */
static void kill_ahead_of_lock(struct container *container)
{
	struct error ignored;

	/* The holder may be a `create` that has yet to record its init. */
	while (container_lock(container, UNLOCKED, &ignored) < 0 || !container->record.init.pid) {
		if (flock(container->dir, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return;
		poll(NULL, 0, LOOK_AGAIN_MS);
	}
	container->is_cut_short = container_status(container) != STATUS_STOPPED;
	container_kill(container, SIGKILL, false, &ignored);
}

int container_delete(const char *root, const char *id, bool force, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	int result = container_open_folder(&arena, root, id, &container, err);

	if (result < 0)
		return result == -ENOENT && force ? 0 : result;
	if (force)
		kill_ahead_of_lock(&container);
	result = container_lock(&container, LOCK_EXCLUSIVE, err);
	/* Another `delete` came first, and the name may be a new container's by now. */
	if (result == -ENOENT && container_is_deleted(&container))
		return 0;
	if (result == -ENOENT && !force)
		return refuse(err, "container %s was left half made; it takes --force to delete it",
			      id);
	if (result == -ENOENT || result == -EINVAL || result == -EFBIG || result == -EISDIR)
		return force ? destroy_damaged(&container, err)
			     : fail_within(err, "it takes --force to delete this");
	if (result < 0)
		return result;

	enum container_status status = container_status(&container);
	if (!force && (status == STATUS_RUNNING || status == STATUS_PAUSED))
		return fail_saying(err, -EBUSY,
				   "cannot delete container %s that is not stopped: %s", id,
				   container_status_name(status));
	return container_destroy(&container, err);
}
