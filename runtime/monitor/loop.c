/* What the monitor does while its container lasts. */
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "runtime/monitor/state.h"
#include "runtime/state/notice.h"

/* A kill can fall between a dump and its record, and so is repeated. */
#define KILL_AGAIN_MS 250
#define NOTICE_WITHIN_MS 5000

void monitor_kill(struct monitor *monitor)
{
	struct container *container = &monitor->container;
	const struct record known = container->record;
	struct error ignored;

	/* It may have been restored since the record was read. */
	if (container_lock(container, UNLOCKED, &ignored) < 0)
		container->record = known;
	monitor->actions->kill(container, SIGKILL, true, &ignored);
}

static void keep_killing(void *context)
{
	struct monitor *monitor = context;

	if (monitor->ended)
		return;
	monitor_kill(monitor);
	timer_set(&monitor->kill_again, KILL_AGAIN_MS);
}

/* `limit` may be NULL. */
static void end_container(struct monitor *monitor, const char *limit, const char *reason)
{
	if (monitor->kill_reason || monitor->ended)
		return;
	monitor->kill_reason = reason;
	container_note_ending(&monitor->container, limit, reason);
	keep_killing(monitor);
	audit_catch_up(&monitor->audit);
	if (limit)
		audit_limit(&monitor->audit, limit);
}

static void see_time_run_out(void *monitor)
{
	end_container(monitor, "timeout", "its time was up");
}

static void see_lifetime_end(void *monitor)
{
	end_container(monitor, "lifetime", "its lifetime was over");
}

static void see_guard_go(void *context)
{
	struct monitor *monitor = context;

	watch_for(&monitor->guard, 0);
	end_container(monitor, NULL, "the monitor's guard died");
}

static void see_attendant_go(void *context)
{
	watch_close(&((struct monitor *)context)->attendant);
}

static void set_timers(struct monitor *monitor)
{
	const struct timers *timers = &monitor->container.record.timers;

	if (timers->idle_pause_ms)
		timer_set(&monitor->idle, (int64_t)timers->idle_pause_ms);
	if (timers->ends_at.set)
		timer_set(&monitor->lifetime, timers->ends_at.value - clock_now_ms());
}

/* It may have got new timers, and with container_adopt() another root and id. */
static int reread(struct container *container, struct error *err)
{
	struct arena *arena = container->arena;
	const char *path =
		path_resolve(arena, arena_printf(arena, "/proc/self/fd/%d", container->dir));

	if (!path)
		return fail(err, -errno, "find container %s", container->id);
	container->id = path_last(path);
	container->root = arena_copy(arena, path, container->id - 1 - path);
	return container_lock(container, UNLOCKED, err);
}

static void follow(void *context)
{
	struct monitor *monitor = context;
	struct error ignored;

	if (follower_advance(&monitor->follower, &ignored) < 0)
		monitor->ended = true;
	else if (monitor->follower.state == FOLLOWED_ENDED) {
		monitor->ended = true;
		if (monitor->exit_status < 0)
			monitor->exit_status = monitor->follower.exit_status;
	}
}

/* It has ended, or has been written to disk. */
static void see_init_go(void *context)
{
	struct monitor *monitor = context;
	const struct container *container = &monitor->container;
	struct follower *follower = &monitor->follower;
	int status = process_exit_status(monitor->init.fd, &container->record.init);
	struct error ignored;

	watch_close(&monitor->init);
	audit_conclude(&monitor->audit);
	if (follower->dir >= 0) {
		follow(monitor);
	} else if (follower_begin(follower, container->root, container->id,
				  status < 0 ? 128 + SIGKILL : status, &ignored) < 0 ||
		   follower->state == FOLLOWED_ENDED) {
		monitor->ended = true;
		if (monitor->exit_status < 0)
			monitor->exit_status = status;
	}
	if (!monitor->ended)
		audit_detach(&monitor->audit);
}

static void begin(struct monitor *monitor)
{
	const struct container *container = &monitor->container;
	uint64_t limit = container_time_limit(container->id, container->config);

	if (limit > 0 && !monitor->begun)
		timer_set(&monitor->time_limit, (int64_t)MIN(limit, INT64_MAX / 2));
	monitor->begun = true;
	audit_start(&monitor->audit);
}

static int restart_egress(struct monitor *monitor, pid_t init, struct error *err)
{
	for_each_in_array(watch, monitor->egress_watches)
		watch_for(watch, 0);
	return egress_helper_follow(&monitor->egress, &monitor->container, init, err);
}

/* With a user namespace, CRIU may have made the network namespace anew too. */
static int move_egress(struct monitor *monitor, pid_t restored, struct error *err)
{
	const struct container *container = &monitor->container;

	if (!container_has_egress(container->id, container->config, container->profile) ||
	    !config_namespace(container->config, NAMESPACE_USER))
		return 0;
	return restart_egress(monitor, restored, err);
}

static int change_egress(struct monitor *monitor, struct error *err)
{
	struct container *container = &monitor->container, stored;

	if (reread(container, err) < 0)
		return err->code;
	stored = *container;
	stored.config = NULL;
	if (container_read_config(&stored, err) < 0)
		return err->code;
	container->profile = stored.profile;
	secret_files_close(&monitor->egress.secrets);
	return restart_egress(monitor, container->record.init.pid, err);
}

static int resume(struct monitor *monitor, pid_t restored, struct error *err)
{
	if (monitor->kill_reason)
		return fail_saying(err, -ETIME, "the container is being ended: %s",
				   monitor->kill_reason);
	if (restored) {
		watch_close(&monitor->init);
		monitor->init.fd = process_open_pid(restored);
		if (monitor->init.fd < 0)
			return fail(err, monitor->init.fd, "monitor the restored process");
		watch_for(&monitor->init, POLLIN);
		if (move_egress(monitor, restored, err) < 0 ||
		    audit_reattach(&monitor->audit, restored, err) < 0)
			return err->code;
	}
	/* The first thaw after a release is its start. */
	if (!monitor->begun && reread(&monitor->container, err) < 0)
		return err->code;
	set_timers(monitor);
	if (monitor->begun)
		audit_log_simple(&monitor->audit.log, AUDIT_RESUME, NULL, NULL);
	else
		begin(monitor);
	return 0;
}

static int expect_process(struct monitor *monitor, int arguments, struct error *err)
{
	auto_arena struct arena arena = {};
	string_list list = {};
	struct json *root;

	if (json_read_fd(&arena, "the arguments", arguments, &root, err) < 0 ||
	    schema_decode(&arena, "the arguments", &schema_string_list, root, &list, err) < 0)
		return err->code;
	audit_expect(&monitor->audit, &list);
	return 0;
}

/* While the cgroup and its counters are still there. */
static void prepare_for_destruction(struct monitor *monitor)
{
	if (!monitor->ended)
		monitor_kill(monitor);
	if (monitor->init.fd >= 0) {
		wait_readable(monitor->init.fd, clock_now_ms() + NOTICE_WITHIN_MS);
		see_init_go(monitor);
	}
	/* The keeper of a restored init may need a moment to tell its status. */
	if (!monitor->ended &&
	    wait_readable(monitor->follower.fd, clock_now_ms() + KILL_AGAIN_MS) == 0)
		follow(monitor);
	monitor->ended = true;
	watch_close(&monitor->attendant);
}

/* `fd` is what came with the notice, or -1. */
static int act_on(struct monitor *monitor, const struct notice *notice, int *fd, struct error *err)
{
	if (notice->version != NOTICE_VERSION)
		return refuse(err, "the container's monitor is of another version of runcage");
	if (monitor->init.fd >= 0 && process_has_ended(monitor->init.fd))
		see_init_go(monitor);
	audit_catch_up(&monitor->audit);

	switch (notice->kind) {
	case NOTICE_START:
		begin(monitor);
		break;
	case NOTICE_EXEC:
		return *fd < 0 ? 0 : expect_process(monitor, *fd, err);
	case NOTICE_LISTENER:
		if (monitor->container.record.serves_chmod)
			return monitor_serve_chmod(take_fd(fd), err);
		return audit_listen(&monitor->audit, take_fd(fd), err);
	case NOTICE_PAUSED:
		audit_log_simple(&monitor->audit.log, AUDIT_PAUSE, "way", notice->text);
		break;
	case NOTICE_RESUME:
		return resume(monitor, notice->number, err);
	case NOTICE_LIMIT:
		audit_limit(&monitor->audit, notice->text);
		break;
	case NOTICE_EXITED:
		monitor->exit_status = notice->number;
		break;
	case NOTICE_DESTROY:
		prepare_for_destruction(monitor);
		break;
	case NOTICE_RELEASE:
		audit_conclude(&monitor->audit);
		monitor->ended = monitor->released = true;
		break;
	case NOTICE_TIMERS:
		if (reread(&monitor->container, err) < 0)
			return err->code;
		set_timers(monitor);
		break;
	case NOTICE_DENIED_HOSTS:
		egress_helper_tell_denied(&monitor->egress, strtoll(notice->text, NULL, 10), *fd);
		break;
	case NOTICE_EGRESS:
		return change_egress(monitor, err);
	}
	return 0;
}

static int flush_log(struct monitor *monitor, struct error *err)
{
	const char *failure = monitor->audit.failure;
	int result = audit_log_flush(&monitor->audit.log);

	if (failure) {
		end_container(monitor, NULL, failure);
		return fail_saying(err, -EIO, "%s", failure);
	}
	if (result == 0)
		return 0;
	end_container(monitor, NULL, "the audit log could not be written");
	return fail(err, result, "write the audit log %s", monitor->container.profile->audit);
}

static void take_notice(void *context)
{
	struct monitor *monitor = context;
	auto_close int caller = accept4(monitor->listener.fd, NULL, NULL, SOCK_CLOEXEC);
	struct error answer = {};
	auto_fd_list struct fd_list received = {.fds = {-1}};
	struct notice notice;

	if (caller < 0 || wait_readable(caller, clock_now_ms() + NOTICE_WITHIN_MS) < 0 ||
	    receive_with_fds(caller, &notice, sizeof(notice), &received) != sizeof(notice))
		return;
	notice.text[sizeof(notice.text) - 1] = '\0';
	if (act_on(monitor, &notice, &received.fds[0], &answer) == 0)
		flush_log(monitor, &answer);
	if ((notice.kind == NOTICE_DESTROY && monitor->ended) || monitor->released)
		monitor->waiter = take_fd(&caller);
	else
		send_with_fds(caller, &answer, sizeof(answer), NULL, 0);
}

static void advance_audit(void *context)
{
	audit_advance(&((struct monitor *)context)->audit);
}

static void advance_egress(void *context)
{
	egress_helper_advance(&((struct monitor *)context)->egress);
}

static void watch_on(struct monitor *monitor, struct watch *watch, int fd, void (*ready)(void *))
{
	if (watch->events && watch->fd == fd)
		return;
	watch_for(watch, 0);
	*watch = (struct watch){fd, ready, monitor};
	watch_for(watch, POLLIN);
}

/* Any event may have closed or replaced a descriptor that is only borrowed. */
static void renew_watches(struct monitor *monitor)
{
	int audited[AUDIT_DESCRIPTORS];
	int64_t due_at = audit_list_descriptors(&monitor->audit, audited);

	if (due_at != NO_DEADLINE)
		timer_set(&monitor->audit_due, clock_timeout(due_at));
	for (int i = 0; i < AUDIT_DESCRIPTORS; i++)
		watch_on(monitor, &monitor->audit_watches[i], audited[i], advance_audit);
	for (int i = 0; i < EGRESS_PROCESSES; i++) {
		struct watch *watch = &monitor->egress_watches[i];
		/* The end of one ends the other, so there is no telling which was first. */
		if (watch->events && monitor->egress.reports[i] < 0 && !monitor->kill_reason)
			container_note_ending(&monitor->container, NULL,
					      "the egress relay or dialer died");
		watch_on(monitor, watch, monitor->egress.reports[i], advance_egress);
	}
	watch_on(monitor, &monitor->follower_watch, monitor->ended ? -1 : monitor->follower.fd,
		 follow);
}

void monitor_run(struct monitor *monitor)
{
	struct error answer = {};

	watch_on(monitor, &monitor->listener, monitor->listener.fd, take_notice);
	watch_on(monitor, &monitor->init, monitor->init.fd, see_init_go);
	watch_on(monitor, &monitor->attendant, monitor->attendant.fd, see_attendant_go);
	watch_on(monitor, &monitor->guard, monitor->guard.fd, see_guard_go);
	monitor->time_limit = (struct timer){see_time_run_out, monitor};
	monitor->lifetime = (struct timer){see_lifetime_end, monitor};
	monitor->idle = (struct timer){monitor_check_idleness, monitor};
	monitor->kill_again = (struct timer){keep_killing, monitor};
	monitor->audit_due = (struct timer){advance_audit, monitor};
	set_timers(monitor);
	while (!monitor->ended || monitor->attendant.fd >= 0) {
		renew_watches(monitor);
		loop_turn();
		flush_log(monitor, &(struct error){});
	}
	loop_forget();

	/* Without a PID namespace of their own, processes outlive their init. */
	if (!monitor->released && !config_makes_namespace(monitor->container.config, NAMESPACE_PID))
		cgroup_signal(&monitor->container.record.cgroup, SIGKILL, &(struct error){});
	egress_helper_stop(&monitor->egress);
	audit_catch_up(&monitor->audit);
	worker_dismiss(&monitor->audit.reader);
	audit_log_summarize(&monitor->audit.log);
	if (monitor->released)
		audit_log_simple(&monitor->audit.log, AUDIT_PAUSE, "way", "frozen");
	else
		audit_exit(&monitor->audit.log, monitor->exit_status,
			   monitor->kill_reason ?: monitor->audit.failure);
	audit_log_flush(&monitor->audit.log);
	if (monitor->waiter >= 0)
		send_with_fds(monitor->waiter, &answer, sizeof(answer), NULL, 0);
	process_dismiss(&monitor->guard.fd);
	watch_close(&monitor->listener);
}
