/* The way back from disk. The image goes only once the record has the new init. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "runtime/checkpoint/memory/pager.h"
#include "runtime/checkpoint/restore.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/own_kernel.h"
#include "runtime/lifecycle/shared.h"

/* A cause that is not known to pass or to last is taken to last after this many, and this long. */
#define DOUBTS_TO_GIVE_UP 3
#define DOUBT_FOR_MS 30000

struct waking {
	struct container *container;
	const char *criu;
	struct surroundings surroundings;
	/* A pidfd while the resume lasts, or -ESRCH. */
	int holder;
	/* What the keeper stays with. */
	int init;
	int caller;
	int exit_status;
	int terminal;
	struct process_identity tied_to;
	bool is_lazy;
};

static int take_from_holder(struct waking *waking, bool terminal, struct error *err)
{
	int holder = waking->holder;
	struct arena *arena = waking->container->arena;
	const struct hibernation *hibernation = &waking->container->record.hibernation;
	const int_list *namespaces = &hibernation->namespaces, *inherited = &hibernation->inherited;

	for (size_t i = 0; i < NAMESPACE_TYPES + inherited->count; i++) {
		bool is_namespace = i < NAMESPACE_TYPES;
		int theirs = !is_namespace	     ? inherited->items[i - NAMESPACE_TYPES]
			     : i < namespaces->count ? namespaces->items[i]
						     : -1;
		int *ours = is_namespace ? &waking->surroundings.namespaces[i]
					 : surroundings_slot(arena, &waking->surroundings,
							     i - NAMESPACE_TYPES);
		if (theirs >= 0 && (*ours = process_take_fd(holder, theirs)) < 0)
			return fail(err, *ours, "take a descriptor from the keeper");
	}
	for_each(theirs, hibernation->listeners) {
		int ours = process_take_fd(holder, *theirs);
		if (ours < 0)
			return fail(err, ours, "take a listening socket from the keeper");
		*array_push(arena, &waking->surroundings.listeners) = ours;
	}
	if (terminal &&
	    (waking->surroundings.pts = stage_clone_from(holder, stage_path(arena, 0), err)) < 0)
		return err->code;
	return 0;
}

static int take_held_file(void *context, size_t index)
{
	const struct waking *waking = context;
	const int_list *files = &waking->container->record.hibernation.files;

	if (waking->holder < 0 || index >= files->count)
		return -ESRCH;
	return process_take_fd(waking->holder, files->items[index]);
}

/* Only the same file will do, since the path is all that the image has of it. */
static int reopen(struct arena *arena, const struct outside_file *file,
		  const inherited_list *inherited)
{
	auto_close int found = file->kind == OUTSIDE_FILE && file->path
				       ? open_at(AT_FDCWD, file->path, O_PATH)
				       : -1;
	inherited_list present = {};

	inherited_add(arena, &present, found);
	if (found < 0 || file->number >= inherited->count ||
	    memcmp(present.items, &inherited->items[file->number], sizeof(*present.items)) != 0 ||
	    (file->number != STDOUT_FILENO && file->number != STDERR_FILENO))
		return -1;
	auto_close int fd = open_at(AT_FDCWD, arena_printf(arena, "/proc/self/fd/%d", found),
				    O_WRONLY | O_APPEND | O_NONBLOCK);
	return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 ? take_fd(&fd) : -1;
}

static int do_without_holder(struct waking *waking, const struct manifest *manifest,
			     const struct plan *plan, struct error *err)
{
	struct container *container = waking->container;

	warning("the keeper of container %s was killed: of its streams, only output to a file goes on",
		container->id);
	if (!container->record.loopback_only &&
	    config_makes_namespace(plan->config, NAMESPACE_NETWORK))
		warning("container %s has lost its network interfaces", container->id);
	for_each(file, manifest->descriptors)
		*surroundings_slot(container->arena, &waking->surroundings, file->number) =
			reopen(container->arena, file, &container->record.inherited);
	if (manifest->terminal &&
	    (waking->terminal = surroundings_make_terminal(container->arena, manifest, plan,
							   &waking->surroundings, err)) < 0)
		return err->code;
	return 0;
}

static int commit(void *context, pid_t init, struct error *err)
{
	struct waking *waking = context;
	struct container *container = waking->container;
	struct record *record = &container->record;
	int result = process_identify(init, &record->init)
			     ?: process_identify(getpid(), &record->hibernation.parent);

	if (result < 0)
		return fail(err, result, "identify the restored process");
	/* A new file, since the last parent may still be about to write to its own. */
	unlinkat(container->dir, EXIT_STATUS_NAME, 0);
	waking->exit_status =
		open_at(container->dir, EXIT_STATUS_NAME, O_WRONLY | O_CREAT | O_EXCL);
	if (waking->exit_status < 0)
		return fail(err, waking->exit_status, "create " EXIT_STATUS_NAME);
	record->hibernation.asleep = false;
	container_note_surroundings(container, &waking->surroundings);
	return container_notify(container, NOTICE_RESUME, init, NULL, err)
		       ?: hibernation_commit(container, err);
}

static bool has_committed(void *context)
{
	return container_was_restored(((struct waking *)context)->container);
}

/* systemd removes a scope whose holder was killed, and others may tidy away an empty cgroup. */
static int ready_cgroup(struct container *container, const struct plan *plan, bool has_holder,
			struct placeholder *placeholder, struct error *err)
{
	const struct cgroup *cgroup = &container->record.cgroup;
	bool is_whole = !cgroup->unit || has_holder;

	for_each(directory, cgroup->directories)
		is_whole &= access(directory->path, F_OK) == 0;
	if (hibernation_clear_cgroup(container, err) < 0 && is_whole)
		return err->code;
	return is_whole ? 0 : container_make_empty_cgroup(container, plan, placeholder, err);
}

/* Nothing will ever mend an image that is missing or damaged. */
int hibernation_read_image(const struct container *container, struct manifest *manifest,
			   struct error *err)
{
	int result =
		image_read(container->arena, container->record.hibernation.image, manifest, err);

	if (result == -EINVAL || result == -ENOENT)
		err->code = RESTORE_HOPELESS;
	return result < 0 ? err->code : 0;
}

static int bring_back(struct waking *waking, struct error *err)
{
	struct container *container = waking->container;
	const struct hibernation *hibernation = &container->record.hibernation;
	const struct criu_options options = {
		.program = waking->criu ?: hibernation->criu,
		.image_path = hibernation->image,
		.work_path =
			arena_printf(container->arena, "%s/%s", container->root, container->id),
	};
	auto_close int holder = waking->holder = process_open(&hibernation->holder);
	auto_placeholder struct placeholder placeholder = {};
	struct manifest manifest;
	struct plan plan;
	pid_t init;

	/* Without it the streams are lost, so it is not given up for want of a descriptor. */
	if (holder < 0 && holder != -ESRCH)
		return fail(err, holder, "find the keeper");
	if (hibernation_read_image(container, &manifest, err) < 0 ||
	    container_replan(container, &plan, err) < 0 ||
	    ready_cgroup(container, &plan, holder >= 0, &placeholder, err) < 0 ||
	    (holder >= 0 ? take_from_holder(waking, manifest.terminal, err)
			 : do_without_holder(waking, &manifest, &plan, err)) < 0)
		return err->code;
	const struct restore restore = {
		container->arena,
		&options,
		&manifest,
		&plan,
		&container->record.cgroup,
		&waking->surroundings,
		.resctrl_group = container->record.resctrl_group,
		.namespace_owner = container->record.namespace_owner,
		.bystander = holder >= 0 ? hibernation->holder.pid : placeholder.pid,
		.context = waking,
		.is_resume = true,
		.is_lazy = waking->is_lazy,
		.take_held_file = take_held_file,
		.commit = commit,
		.has_committed = has_committed,
	};
	return restore_processes(&restore, &init, err);
}

static int wake(void *context, fd_array *kept, struct error *err)
{
	struct waking *waking = context;
	struct container *container = waking->container;
	const struct record asleep = container->record;
	struct error later;

	waking->init = bring_back(waking, err);
	if (waking->init < 0) {
		bool committed = !container->record.hibernation.asleep;
		container->record = asleep;
		if (committed)
			image_store_update_link(container);
		if ((committed && container_write_record(container, &later) < 0) ||
		    hibernation_clear_cgroup(container, &later) < 0)
			warning("%s", later.message);
		return waking->init;
	}
	if (hibernation_release(&asleep.hibernation, &later) < 0)
		warning("%s", later.message);
	waking->tied_to = asleep.tied_to;
	waking->caller = process_open(&asleep.tied_to);
	const int needed[] = {waking->init, waking->caller, waking->exit_status, waking->terminal};
	for_each_in_array(fd, needed)
		*array_push(container->arena, kept) = *fd;
	return 0;
}

/* An init that was to die with its caller still does. */
static void wait_for_init(void *context)
{
	const struct waking *waking = context;
	struct pollfd ends[] = {{waking->init, POLLIN}, {waking->caller, POLLIN}};

	if (waking->tied_to.pid > 0 && (waking->caller < 0 || poll(ends, COUNT_OF(ends), -1) > 0))
		process_signal(waking->init, SIGKILL);
	dprintf(waking->exit_status, "%d\n", process_reap(waking->init));
}

static int run_keeper(struct container *container, const char *criu, bool is_lazy,
		      struct error *err)
{
	struct waking waking = {container, criu, NO_SURROUNDINGS,   -1, -1, -1,
				-1,	   -1,	 .is_lazy = is_lazy};
	int result =
		keeper_run(&(struct keeper){container->arena, &waking, wake, wait_for_init}, err);

	return hibernation_reread(container, result, err);
}

int hibernation_leave(struct container *container, const char *criu, struct error *err)
{
	struct hibernation *hibernation = &container->record.hibernation;
	uint64_t oom_kills = cgroup_oom_kills(&container->record.cgroup);
	bool is_sandbox = container->record.namespace_owner;

	pager_forget(container->dir);
	int result = container_tier(container)->has_own_kernel
			     ? own_kernel_wake(container, err)
			     : run_keeper(container, criu, is_sandbox, err);
	/* Only what fails without a pager too counts as a failure. */
	if (result < 0 && hibernation->asleep && pager_forget(container->dir))
		result = run_keeper(container, criu, false, err);
	/* The keeper was killed when it had almost done. */
	if (result < 0 && !hibernation->asleep)
		hibernation_release(hibernation, &(struct error){});
	/* Its own limit is not a want of memory that passes. */
	bool is_doubtful = result == RESTORE_DOUBTFUL ||
			   (result < 0 && cgroup_oom_kills(&container->record.cgroup) > oom_kills);
	if (!is_doubtful || !hibernation->asleep)
		return result;

	if (hibernation->doubts++ == 0)
		hibernation->doubted_since = clock_now_ms();
	container_write_record(container, &(struct error){});
	/* The clock starts again with the host. */
	if (hibernation->doubts >= DOUBTS_TO_GIVE_UP &&
	    llabs(clock_now_ms() - hibernation->doubted_since) >= DOUBT_FOR_MS)
		err->code = RESTORE_HOPELESS;
	return err->code;
}

int hibernation_check_update(const struct container *container,
			     const struct oci_resources *resources, struct error *err)
{
	int64_t limit = resources->memory.limit.value;
	const char *unified = string_map_get(&resources->unified, "memory.max");
	struct manifest manifest;
	uint64_t stated;

	if (unified && parse_size(unified, &stated) == 0)
		limit = (int64_t)MIN(stated, INT64_MAX);
	if (!container->record.hibernation.asleep || limit <= 0 ||
	    hibernation_read_image(container, &manifest, &(struct error){}) < 0)
		return 0;
	uint64_t needed = manifest.needed_memory ? manifest.needed_memory : manifest.memory;
	if ((uint64_t)limit >= needed)
		return 0;
	return fail_saying(
		err, -EBUSY,
		"container %s hibernates, and needs %ju bytes of memory to wake, more than the limit of %jd",
		container->id, (uintmax_t)needed, (intmax_t)limit);
}
