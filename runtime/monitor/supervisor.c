#include "runtime/monitor/supervisor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/monitor/audit/reach.h"
#include "runtime/monitor/state.h"
#include "runtime/state/notice.h"

static void drop_warning(const char *message)
{
	(void)message;
}

/* Leaves the caller's session, streams, working directory and lock behind. */
static int detach(struct supervisor *supervisor, int ready, struct error *err)
{
	struct container *container = &supervisor->container;

	/* The caller's own descriptor carries the lock. */
	container->dir = open_at(container->dir, ".", O_RDONLY | O_DIRECTORY);
	container->root = path_resolve(container->arena, container->root);
	int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	const int kept[] = {container->dir, ready, supervisor->attendant,
			    container->audit_listener};

	if (container->dir < 0 || !container->root || null < 0 || setsid() < 0 || chdir("/") < 0 ||
	    process_set_streams((int[]){null, null, null}) < 0 ||
	    process_close_others(3, kept, COUNT_OF(kept)) < 0)
		return fail(err, -errno, "detach the supervisor");
	warning_set_handler(drop_warning);
	process_reset_signals();
	signal(SIGXFSZ, SIG_IGN);
	prctl(PR_SET_NAME, "runcage-super");
	return 0;
}

static int set_up(struct supervisor *supervisor, struct error *err)
{
	struct container *container = &supervisor->container;

	if (!container->config && container_read_config(container, err) < 0)
		return err->code;
	supervisor->init = process_open(&container->record.init);
	if (supervisor->init < 0)
		return fail(err, supervisor->init, "supervise container %s", container->id);
	supervisor->listener =
		unix_listen(arena_printf(container->arena, "/proc/self/fd/%d/" SUPERVISOR_SOCKET,
					 container->dir),
			    SOCK_SEQPACKET | SOCK_NONBLOCK);
	if (supervisor->listener < 0)
		return fail(err, supervisor->listener, "make the supervisor's socket");

	bool egress = container_has_egress(container->id, container->config, container->profile);
	if ((egress && egress_helper_spawn(&supervisor->egress, container, &supervisor->audit.log,
					   err) < 0) ||
	    audit_open(&supervisor->audit, container, &supervisor->egress, err) < 0 ||
	    guard_start(supervisor, err) < 0)
		return err->code;
	return egress ? egress_helper_await(&supervisor->egress, container, err) : 0;
}

static _Noreturn void supervise(const struct container *container, int attendant, int ready)
{
	struct supervisor supervisor = {
		.container = *container,
		.follower = NO_FOLLOWER,
		.attendant = attendant,
		.guard = -1,
		.waiter = -1,
		.kill_at = NO_DEADLINE,
		.exit_status = -1,
		.egress = NO_EGRESS_HELPER,
		.audit.log.fd = -1,
	};
	struct error err = {};

	if (detach(&supervisor, ready, &err) < 0 || set_up(&supervisor, &err) < 0) {
		egress_helper_stop(&supervisor.egress);
		guard_dismiss(&supervisor);
		send_with_fds(ready, &err, sizeof(err), NULL, 0);
		_exit(1);
	}
	/* If the caller has died, the container is still there to be supervised. */
	send_with_fds(ready, &(struct error){}, sizeof(err), NULL, 0);
	close(ready);
	supervisor_run(&supervisor);
	_exit(0);
}

static int start(struct container *container, int attendant, struct error *err)
{
	struct error answer;
	int ends[2];

	if (container->profile && container->profile->audit &&
	    reach_check_outputs(container->profile->audit, NULL, err) < 0)
		return err->code;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "connect to the supervisor");
	auto_close int ours = ends[0], theirs = ends[1];
	/* An attendant ends when the container does, and then the supervisor is an orphan too. */
	bool is_orphaned = attendant < 0;
	pid_t child = or_errno(fork());
	if (child == 0) {
		if (!is_orphaned || fork() == 0)
			supervise(container, attendant, theirs);
		_exit(0);
	}
	if (child < 0)
		return fail(err, child, "start the supervisor");
	close_fd(&theirs);
	if (container->audit_listener > 0)
		close_fd(&container->audit_listener);
	if (is_orphaned)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));

	if (TEMP_FAILURE_RETRY(read(ours, &answer, sizeof(answer))) != sizeof(answer))
		return fail_saying(err, -ECHILD, "the supervisor did not start");
	return answer.code < 0 ? fail_saying(err, answer.code, "%s", answer.message) : 0;
}

int supervisor_start(struct container *container, struct error *err)
{
	return container->record.supervised ? start(container, -1, err) : 0;
}

int supervisor_start_attended(struct container *container, struct error *err)
{
	if (!container->record.supervised)
		return 0;
	auto_close int self = process_open_pid(getpid());
	return self < 0 ? fail(err, self, "start the supervisor") : start(container, self, err);
}

int supervisor_start_restored(void *container, pid_t init, struct error *err)
{
	(void)init;
	return supervisor_start(container, err);
}

int supervisor_release(struct container *container, struct error *err)
{
	if (!container->record.supervised)
		return 0;
	if (container_notify(container, NOTICE_RELEASE, 0, NULL, err) < 0)
		return err->code;
	/* The record still asks for one, so nothing can thaw the container meanwhile. */
	if (unlinkat(container->dir, SUPERVISOR_SOCKET, 0) < 0)
		return fail(err, -errno, "remove the supervisor's socket");
	return 0;
}
