/* The way back from disk. The image goes only once the record has the new init. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "runtime/checkpoint/restore.h"
#include "runtime/checkpoint/stage.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/keeper.h"
#include "runtime/lifecycle/notice.h"
#include "runtime/lifecycle/revival.h"

struct waking {
	struct container *container;
	const char *criu;
	struct surroundings surroundings;
	/* What the keeper stays with. */
	int init;
	int monitor;
	int exit_status;
	int terminal;
	struct process_identity tied_to;
};

static int take_from_holder(struct waking *waking, int holder, bool terminal, struct error *err)
{
	struct arena *arena = waking->container->arena;
	const struct hibernation *hibernation = &waking->container->record.hibernation;
	const int_list *namespaces = &hibernation->namespaces, *handed = &hibernation->handed;

	for (size_t i = 0; i < NAMESPACE_TYPES + handed->count; i++) {
		bool is_namespace = i < NAMESPACE_TYPES;
		int theirs = !is_namespace	     ? handed->items[i - NAMESPACE_TYPES]
			     : i < namespaces->count ? namespaces->items[i]
						     : -1;
		int *ours = is_namespace ? &waking->surroundings.namespaces[i]
					 : surroundings_slot(arena, &waking->surroundings,
							     i - NAMESPACE_TYPES);
		if (theirs >= 0 && (*ours = process_take_fd(holder, theirs)) < 0)
			return fail(err, *ours, "take a descriptor from the keeper");
	}
	if (terminal &&
	    (waking->surroundings.pts = stage_clone_from(holder, stage_path(arena, 0), err)) < 0)
		return err->code;
	return 0;
}

/* Only the same file will do, since the path is all that the image has of it. */
static int reopen(struct arena *arena, const struct outside_file *file, const handed_list *handed)
{
	auto_close int found = file->kind == OUTSIDE_FILE && file->path
				       ? open_at(AT_FDCWD, file->path, O_PATH)
				       : -1;
	handed_list present = {};

	handed_add(arena, &present, found);
	if (found < 0 || file->number >= handed->count ||
	    memcmp(present.items, &handed->items[file->number], sizeof(*present.items)) != 0 ||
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
			reopen(container->arena, file, &container->record.handed);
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
	return container_has_revived(((struct waking *)context)->container);
}

/* systemd has removed a scope whose holder was killed. */
static int ready_cgroup(struct container *container, const struct plan *plan, bool has_holder,
			struct stand_in *stand_in, struct error *err)
{
	if (container->record.cgroup.unit && !has_holder)
		return container_make_empty_cgroup(container, plan, stand_in, err);
	return hibernation_clear_cgroup(container, err);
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
	auto_close int holder = process_open(&hibernation->holder);
	auto_stand_in struct stand_in stand_in = {};
	struct manifest manifest;
	struct plan plan;
	pid_t init;

	if (image_read(container->arena, hibernation->image, &manifest, err) < 0 ||
	    container_replan(container, &plan, err) < 0 ||
	    ready_cgroup(container, &plan, holder >= 0, &stand_in, err) < 0 ||
	    (holder >= 0 ? take_from_holder(waking, holder, manifest.terminal, err)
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
		.bystander = holder >= 0 ? hibernation->holder.pid : stand_in.pid,
		.context = waking,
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
		if ((committed && container_write_record(container, &later) < 0) ||
		    hibernation_clear_cgroup(container, &later) < 0)
			warning("%s", later.message);
		return waking->init;
	}
	if (hibernation_release(&asleep.hibernation, &later) < 0)
		warning("%s", later.message);
	waking->tied_to = asleep.tied_to;
	waking->monitor = process_open(&asleep.tied_to);
	const int needed[] = {waking->init, waking->monitor, waking->exit_status, waking->terminal};
	for_each_in_array(fd, needed)
		*array_push(container->arena, kept) = *fd;
	return 0;
}

/* An init that was to die with its monitor still does. */
static void wait_for_init(void *context)
{
	const struct waking *waking = context;
	struct pollfd ends[] = {{waking->init, POLLIN}, {waking->monitor, POLLIN}};

	if (waking->tied_to.pid > 0 && (waking->monitor < 0 || poll(ends, COUNT_OF(ends), -1) > 0))
		process_signal(waking->init, SIGKILL);
	dprintf(waking->exit_status, "%d\n", process_reap(waking->init));
}

int hibernation_leave(struct container *container, const char *criu, struct error *err)
{
	struct waking waking = {container, criu, NO_SURROUNDINGS, -1, -1, -1, -1};
	int result =
		keeper_run(&(struct keeper){container->arena, &waking, wake, wait_for_init}, err);

	result = hibernation_reread(container, result, err);
	/* The keeper was killed when it had almost done. */
	if (result < 0 && !container->record.hibernation.asleep)
		hibernation_release(&container->record.hibernation, &(struct error){});
	return result;
}
