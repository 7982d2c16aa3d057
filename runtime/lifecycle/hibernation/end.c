/* Ending what stands in for a container, and how SIGKILL overtakes a keeper at work. */
#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/state/history.h"

#define END_WITHIN_MS 30000

int hibernation_reread(struct container *container, int result, struct error *err)
{
	struct record record = {};
	struct error later;

	if (record_read(container->arena, container->dir, &record, result < 0 ? &later : err) < 0)
		return err->code;
	container->record = record;
	return result;
}

static int kill_and_wait(int pidfd, struct error *err)
{
	int result = process_signal(pidfd, SIGKILL);

	if (result == 0 || result == -ESRCH)
		result = wait_readable(pidfd, clock_now_ms() + END_WITHIN_MS);
	return result < 0 ? fail(err, result, "end a process of the container") : 0;
}

static int end_holder(const struct hibernation *hibernation, struct error *err)
{
	auto_close int holder = process_open(&hibernation->holder);

	return holder < 0 ? 0 : kill_and_wait(holder, err);
}

int hibernation_release(const struct hibernation *hibernation, struct error *err)
{
	if (end_holder(hibernation, err) < 0)
		return err->code;
	int result = hibernation->image ? remove_tree_at(AT_FDCWD, hibernation->image) : 0;
	/* A SIGKILL may be removing it too. */
	if (result < 0 && result != -ENOENT)
		return fail(err, result, "remove %s", hibernation->image);
	return 0;
}

int hibernation_clear_cgroup(const struct container *container, struct error *err)
{
	const struct cgroup *cgroup = &container->record.cgroup;
	auto_surroundings struct surroundings doomed = NO_SURROUNDINGS;
	pid_list processes = {};
	int result = cgroup_processes(container->arena, cgroup, &processes, err);

	/* All get the signal before the thaw, so that none runs on from where the image has it. */
	for_each(pid, processes) {
		if (*pid == container->record.hibernation.holder.pid)
			continue;
		int pidfd = process_open_pid(*pid);
		if (pidfd == -EMFILE || pidfd == -ENFILE)
			kill(*pid, SIGKILL);
		if (pidfd >= 0)
			process_signal(*array_push(container->arena, &doomed.inherited) = pidfd,
				       SIGKILL);
	}
	if (result == 0 && cgroup_is_frozen(cgroup))
		result = cgroup_freeze(cgroup, false, err);
	for_each(pidfd, doomed.inherited)
		result = result ?: kill_and_wait(*pidfd, err);
	return result;
}

static int mark_as_killed(const struct container *container, struct error *err)
{
	auto_close int mark = open_at(container->dir, KILLED_MARK, O_WRONLY | O_CREAT);

	if (mark < 0 && mark != -ENOENT)
		return fail(err, mark, "mark container %s as killed", container->id);
	return 0;
}

/*
 * The mark is made before the record is read, and a keeper looks for it after it has written one.
 * A state root with no room for the mark must not keep the processes alive.
 */
static int kill_all(struct container *container, bool keeps_image, struct error *err)
{
	const struct hibernation *hibernation = &container->record.hibernation;
	bool is_marked = mark_as_killed(container, err) == 0;

	if (hibernation_reread(container, 0, err) < 0 ||
	    cgroup_signal(&container->record.cgroup, SIGKILL, err) < 0 ||
	    end_holder(hibernation, err) < 0)
		return err->code == -ENOENT ? 0 : err->code;
	if (!keeps_image)
		remove_tree_at(AT_FDCWD, hibernation->image);
	return is_marked || !hibernation->asleep ? 0 : mark_as_killed(container, err);
}

int hibernation_kill(struct container *container, struct error *err)
{
	return kill_all(container, false, err);
}

int hibernation_stop(struct container *container, struct error *err)
{
	return kill_all(container, true, err);
}

int hibernation_give_up(struct container *container, const char *reason, struct error *err)
{
	const int_list *inherited = &container->record.hibernation.inherited;
	const char *line = arena_printf(container->arena,
					"runcage: it cannot wake, and is ended: %s\n", reason);

	container_note_failed_wake(container, reason);
	for (size_t stream = STDERR_FILENO; stream >= STDOUT_FILENO; stream--) {
		if (stream >= inherited->count || inherited->items[stream] < 0)
			continue;
		auto_close int holder = process_open(&container->record.hibernation.holder);
		auto_close int copy = process_take_fd(holder, inherited->items[stream]);
		/* A reader that has stopped reading does not hold this up. */
		if (poll(&(struct pollfd){copy, POLLOUT}, 1, 0) > 0)
			write_all(copy, line, strlen(line));
		break;
	}
	return hibernation_kill(container, err);
}

int hibernation_commit(struct container *container, struct error *err)
{
	if (container_write_record(container, err) < 0)
		return err->code;
	if (faccessat(container->dir, KILLED_MARK, F_OK, 0) == 0)
		return fail_saying(err, -ESRCH, "it has been killed");
	image_store_update_link(container);
	return 0;
}

int hibernation_discard(const struct container *container, struct error *err)
{
	const struct hibernation *hibernation = &container->record.hibernation;
	auto_close int parent = hibernation->image ? process_open(&hibernation->parent) : -1;

	if (!hibernation->image)
		return 0;
	/* It ends by itself, once it has written down how the init ended. */
	if (parent >= 0)
		wait_readable(parent, clock_now_ms() + END_WITHIN_MS);
	return hibernation_release(hibernation, err);
}
