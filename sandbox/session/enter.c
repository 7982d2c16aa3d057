#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/memory/pager.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/mount/steps.h"
#include "runtime/monitor/monitor.h"
#include "runtime/state/container.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/waiting.h"

/* An idle pause, or a salvage, may come between a wake and the lock that follows it. */
#define MAX_WAKES 8

void session_leave(struct session *session)
{
	struct container *container = &session->container;

	container_mark_used(container);
	/* What keeps the idle time of an earlier release's session looks at this file. */
	if (container->dir >= 0 && session->settings.idle_pause_ms &&
	    !container->record.timers.idle_pause_ms)
		utimensat(container->dir, SESSION_FILE, NULL, 0);
	container_close(container);
}

/* Variables are given up only when no later call could bring them back. */
static int resume_or_salvage(struct session *session, const char *criu, struct error *err)
{
	const struct container *container = &session->container;
	const char *root = container->record.rootfs;

	/* CRIU would find its files gone. */
	if (container_is_hibernated(container) && record_leases_root(&container->record) &&
	    !is_mount_point(AT_FDCWD, root))
		return fail_saying(err, -ENODEV,
				   "the disk of session %s is not mounted in this mount namespace",
				   container->id);
	int result = container_resume(&session->container, criu, err);
	struct error reason = *err;
	if (result != RESTORE_HOPELESS || !container_is_hibernated(&session->container))
		return result;
	if (session_salvage(session, criu, err) < 0)
		return fail_within(err, "%.600s; and its files were not saved", reason.message);
	criu_forget_log(&reason);
	warning("the session has lost its processes, and kept its files: %s", reason.message);
	return 0;
}

static void pass_on_warning(const struct container *container)
{
	struct error left;

	if (read_value_at(container->dir, IDLE_WARNING_FILE, left.message, sizeof(left.message)) ==
		    0 &&
	    unlinkat(container->dir, IDLE_WARNING_FILE, 0) == 0)
		warning("%s", left.message);
}

static int start_again(struct session *session, const char *criu, struct error *err)
{
	const struct container *container = &session->container;
	struct ending ending;
	bool has_cause = container_read_ending(container, &ending);

	if (session_salvage(session, criu, err) < 0)
		return fail_within(err, "session %s has stopped", container->id);
	warning("the session had stopped, and goes on with its files but not its processes: %s",
		has_cause ? ending.message : "it was killed, or ran out of memory");
	return 0;
}

/* The work on a disk is not to be out of reach because the init has died. */
static bool can_wake(const struct container *container, enum container_status status)
{
	return status == STATUS_PAUSED ||
	       (status == STATUS_STOPPED && session_can_keep_disk(container) &&
		faccessat(container->dir, SESSION_CLOSING, F_OK, 0) < 0);
}

/* One caller at a time, or the second would wait for the exclusive lock until the first is done. */
static int wake(struct session *session, const char *criu, struct error *err)
{
	struct container *container = &session->container;
	auto_close int turn = open_at(container->dir, SESSION_WAKE_LOCK, O_RDONLY);

	container_unlock(container);
	if (turn >= 0)
		TEMP_FAILURE_RETRY(flock(turn, LOCK_EX));
	for (enum container_lock lock = LOCK_SHARED; lock <= LOCK_EXCLUSIVE; lock++) {
		int result = container_lock(container, lock, err);
		if (result < 0 || !can_wake(container, container_status(container)))
			return result == -ENOENT ? 0 : result;
	}
	if (container_status(container) == STATUS_STOPPED)
		return start_again(session, criu, err);
	pass_on_warning(container);
	return resume_or_salvage(session, criu, err);
}

static int fail_not_running(const struct container *container, enum container_status status,
			    struct error *err)
{
	struct ending ending;
	bool has_cause = container_read_ending(container, &ending);

	return fail_saying(err, -ESRCH, "session %s is %s%s%s", container->id,
			   container_status_name(status), has_cause ? ": " : "", ending.message);
}

int session_enter(struct arena *arena, const struct session_address *address,
		  enum container_lock lock, struct session *session, struct error *err)
{
	struct container *container = &session->container;

	for (int wakes = 0;; wakes++) {
		int result =
			container_open_folder(arena, address->root, address->id, container, err);
		if (result == 0) {
			container_wait_in_queue(container);
			result = container_lock(container, lock, err);
		}
		bool is_running = result == 0 && container_status(container) == STATUS_RUNNING;
		if ((!is_running &&
		     session_reopen_after_reboot(address, lock, container, result, err) < 0) ||
		    session_settings_read(container, &session->settings, err) < 0)
			return err->code;
		/* The monitor sees to this, unless it was killed. */
		if (session->settings.ends_at.set &&
		    clock_now_ms() >= session->settings.ends_at.value) {
			container_abandon(container);
			return fail_saying(err, -ETIME, "the lifetime of session %s is over",
					   address->id);
		}
		enum container_status status =
			is_running ? STATUS_RUNNING : container_status(container);
		if (status != STATUS_PAUSED &&
		    pager_check(container->dir, &container->record.cgroup, false, err) < 0) {
			container_note_ending(container, NULL, err->message);
			if (status == STATUS_RUNNING)
				return fail_within(err, "session %s", container->id);
		}
		if (status == STATUS_RUNNING)
			return container_read_config(container, err);
		if (!can_wake(container, status) || wakes == MAX_WAKES)
			return fail_not_running(container, status, err);
		if (wake(session, address->criu, err) < 0)
			return err->code;
		session_leave(session);
	}
}

/* Leaves it negative if the workload has removed it, or put something else in its place. */
static int open_workspace(const struct container *container, int *folder, struct error *err)
{
	*folder = container_open_path(container, container->config->process->cwd, err);
	return *folder >= 0 || *folder == -ENOENT || *folder == -ENOTDIR || *folder == -ELOOP
		       ? 0
		       : *folder;
}

int session_approve(const struct container *container, struct approval approval, struct error *err)
{
	if (!profile_has_approver(container->profile))
		return 0;
	auto_close int workspace = -1;
	return open_workspace(container, &workspace, err)
		       ?: sandbox_approve(container, workspace, approval, err);
}

int session_approve_call(struct session *session, const struct session_address *address,
			 enum container_lock lock, struct approval approval, struct error *err)
{
	struct container *container = &session->container;
	const char *created = container->record.created;

	if (!profile_has_approver(container->profile))
		return 0;
	auto_close int workspace = -1;
	int result = open_workspace(container, &workspace, err);
	container_unlock(container);
	if (result < 0 || sandbox_approve(container, workspace, approval, err) < 0)
		return err->code;
	session_leave(session);
	if (session_enter(container->arena, address, lock, session, err) < 0)
		return err->code;
	if (!text_is(created, container->record.created))
		return refuse(err, "session %s was replaced while the approver was asked",
			      address->id);
	return 0;
}
