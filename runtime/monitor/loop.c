/* What the supervisor does while its container lasts. */
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "runtime/monitor/state.h"
#include "runtime/state/notice.h"

/* A kill can fall between a dump and its record, and so is repeated. */
#define KILL_AGAIN_MS 250
#define NOTICE_WITHIN_MS 5000

struct polled {
	struct pollfd listener, init, follower, attendant, guard;
	struct pollfd egress[EGRESS_PROCESSES];
	struct pollfd audit[AUDIT_DESCRIPTORS];
};

static void end_container(struct supervisor *supervisor, const char *reason)
{
	if (!supervisor->kill_reason)
		supervisor->kill_reason = reason;
	supervisor_kill(&supervisor->container);
	supervisor->kill_at = clock_now_ms() + KILL_AGAIN_MS;
}

static void check_time_limit(struct supervisor *supervisor)
{
	bool first = !supervisor->kill_reason;

	if (supervisor->ended || clock_now_ms() < supervisor->kill_at)
		return;
	end_container(supervisor, "its time was up");
	audit_catch_up(&supervisor->audit);
	if (first)
		audit_limit(&supervisor->audit, "timeout");
}

static void follow(struct supervisor *supervisor)
{
	struct error ignored;

	if (follower_advance(&supervisor->follower, &ignored) < 0)
		supervisor->ended = true;
	else if (supervisor->follower.state == FOLLOWED_ENDED) {
		supervisor->ended = true;
		if (supervisor->exit_status < 0)
			supervisor->exit_status = supervisor->follower.exit_status;
	}
}

/* It has ended, or has been written to disk. */
static void see_init_go(struct supervisor *supervisor)
{
	const struct container *container = &supervisor->container;
	struct follower *follower = &supervisor->follower;
	int status = process_exit_status(supervisor->init, &container->record.init);
	struct error ignored;

	close_fd(&supervisor->init);
	audit_conclude(&supervisor->audit);
	if (follower->fd >= 0) {
		follow(supervisor);
	} else if (follower_begin(follower, container->root, container->id,
				  status < 0 ? 128 + SIGKILL : status, &ignored) < 0 ||
		   follower->state == FOLLOWED_ENDED) {
		supervisor->ended = true;
		if (supervisor->exit_status < 0)
			supervisor->exit_status = status;
	}
	if (!supervisor->ended)
		audit_detach(&supervisor->audit);
}

static int resume(struct supervisor *supervisor, pid_t restored, struct error *err)
{
	if (supervisor->kill_reason)
		return fail_saying(err, -ETIME, "the container is being ended: %s",
				   supervisor->kill_reason);
	if (restored) {
		close_fd(&supervisor->init);
		supervisor->init = process_open_pid(restored);
		if (supervisor->init < 0)
			return fail(err, supervisor->init, "supervise the restored process");
		if (audit_reattach(&supervisor->audit, restored, err) < 0)
			return err->code;
	}
	audit_log_simple(&supervisor->audit.log, AUDIT_RESUME, NULL, NULL);
	return 0;
}

static void begin(struct supervisor *supervisor)
{
	const struct container *container = &supervisor->container;
	uint64_t limit = container_time_limit(container->id, container->config);

	if (limit > 0 && supervisor->kill_at == NO_DEADLINE)
		supervisor->kill_at = clock_now_ms() + (int64_t)MIN(limit, INT64_MAX / 2);
	audit_start(&supervisor->audit);
}

static int expect_process(struct supervisor *supervisor, int arguments, struct error *err)
{
	auto_arena struct arena arena = {};
	string_list list = {};
	struct json *root;

	if (json_read_fd(&arena, "the arguments", arguments, &root, err) < 0 ||
	    schema_decode(&arena, "the arguments", &schema_string_list, root, &list, err) < 0)
		return err->code;
	audit_expect(&supervisor->audit, &list);
	return 0;
}

/* While the cgroup and its counters are still there. */
static void prepare_for_destruction(struct supervisor *supervisor)
{
	if (!supervisor->ended)
		supervisor_kill(&supervisor->container);
	if (supervisor->init >= 0) {
		wait_readable(supervisor->init, clock_now_ms() + NOTICE_WITHIN_MS);
		see_init_go(supervisor);
	}
	/* The keeper of a restored init may need a moment to tell its status. */
	if (!supervisor->ended &&
	    wait_readable(supervisor->follower.fd, clock_now_ms() + KILL_AGAIN_MS) == 0)
		follow(supervisor);
	supervisor->ended = true;
	close_fd(&supervisor->attendant);
}

/* `fd` is what came with the notice, or -1. */
static int act_on(struct supervisor *supervisor, const struct notice *notice, int *fd,
		  struct error *err)
{
	if (notice->version != NOTICE_VERSION)
		return refuse(err, "the container's supervisor is of another version of runcage");
	if (supervisor->init >= 0 && process_has_ended(supervisor->init))
		see_init_go(supervisor);
	audit_catch_up(&supervisor->audit);

	switch (notice->kind) {
	case NOTICE_START:
		begin(supervisor);
		break;
	case NOTICE_EXEC:
		return *fd < 0 ? 0 : expect_process(supervisor, *fd, err);
	case NOTICE_LISTENER:
		return audit_listen(&supervisor->audit, take_fd(fd), err);
	case NOTICE_PAUSED:
		audit_log_simple(&supervisor->audit.log, AUDIT_PAUSE, "way", notice->text);
		break;
	case NOTICE_RESUME:
		return resume(supervisor, notice->number, err);
	case NOTICE_LIMIT:
		audit_limit(&supervisor->audit, notice->text);
		break;
	case NOTICE_EXITED:
		supervisor->exit_status = notice->number;
		break;
	case NOTICE_DESTROY:
		prepare_for_destruction(supervisor);
		break;
	case NOTICE_RELEASE:
		audit_conclude(&supervisor->audit);
		supervisor->ended = supervisor->released = true;
		break;
	}
	return 0;
}

static int flush_log(struct supervisor *supervisor, struct error *err)
{
	int result = audit_log_flush(&supervisor->audit.log);
	if (result == 0)
		return 0;
	end_container(supervisor, "the audit log could not be written");
	return fail(err, result, "write the audit log %s", supervisor->container.profile->audit);
}

static void take_notice(struct supervisor *supervisor)
{
	auto_close int caller = accept4(supervisor->listener, NULL, NULL, SOCK_CLOEXEC);
	struct error answer = {};
	auto_fd_list struct fd_list received = {.fds = {-1}};
	struct notice notice;

	if (caller < 0 || wait_readable(caller, clock_now_ms() + NOTICE_WITHIN_MS) < 0 ||
	    receive_with_fds(caller, &notice, sizeof(notice), &received) != sizeof(notice))
		return;
	notice.text[sizeof(notice.text) - 1] = '\0';
	if (act_on(supervisor, &notice, &received.fds[0], &answer) == 0)
		flush_log(supervisor, &answer);
	if ((notice.kind == NOTICE_DESTROY && supervisor->ended) || supervisor->released)
		supervisor->waiter = take_fd(&caller);
	else
		send_with_fds(caller, &answer, sizeof(answer), NULL, 0);
}

static void wait_for_news(struct supervisor *supervisor, struct polled *polled)
{
	*polled = (struct polled){
		.listener = {supervisor->listener, POLLIN},
		.init = {supervisor->init, POLLIN},
		.follower = {supervisor->ended ? -1 : supervisor->follower.fd, POLLIN},
		.attendant = {supervisor->attendant, POLLIN},
		.guard = {supervisor->guard, POLLIN},
	};
	for (int i = 0; i < EGRESS_PROCESSES; i++)
		polled->egress[i] = (struct pollfd){supervisor->egress.reports[i], POLLIN};

	int64_t deadline = audit_list_descriptors(&supervisor->audit, polled->audit);
	if (!supervisor->ended)
		deadline = MIN(deadline, supervisor->kill_at);
	poll((struct pollfd *)polled, sizeof(*polled) / sizeof(struct pollfd),
	     clock_timeout(deadline));
}

static void run_once(struct supervisor *supervisor)
{
	struct polled polled;
	struct error ignored;

	wait_for_news(supervisor, &polled);
	check_time_limit(supervisor);
	audit_advance(&supervisor->audit);
	egress_helper_advance(&supervisor->egress);
	if (polled.guard.revents) {
		guard_dismiss(supervisor);
		end_container(supervisor, "the supervisor's guard died");
	}
	if (polled.attendant.revents)
		close_fd(&supervisor->attendant);
	if (polled.init.revents)
		see_init_go(supervisor);
	if (polled.follower.revents)
		follow(supervisor);
	if (polled.listener.revents)
		take_notice(supervisor);
	flush_log(supervisor, &ignored);
}

void supervisor_run(struct supervisor *supervisor)
{
	struct error answer = {};

	while (!supervisor->ended || supervisor->attendant >= 0)
		run_once(supervisor);

	/* Without a PID namespace of their own, processes outlive their init. */
	if (!supervisor->released &&
	    !config_makes_namespace(supervisor->container.config, NAMESPACE_PID))
		cgroup_signal(&supervisor->container.record.cgroup, SIGKILL, &(struct error){});
	egress_helper_stop(&supervisor->egress);
	audit_catch_up(&supervisor->audit);
	audit_log_summarize(&supervisor->audit.log);
	if (supervisor->released)
		audit_log_simple(&supervisor->audit.log, AUDIT_PAUSE, "way", "frozen");
	else
		audit_exit(&supervisor->audit.log, supervisor->exit_status,
			   supervisor->kill_reason);
	audit_log_flush(&supervisor->audit.log);
	if (supervisor->waiter >= 0)
		send_with_fds(supervisor->waiter, &answer, sizeof(answer), NULL, 0);
	guard_dismiss(supervisor);
}
