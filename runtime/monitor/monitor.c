/* How the monitor starts, and what it does once the container has ended. */
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/detach.h"
#include "base/file.h"
#include "base/guard.h"
#include "base/path.h"
#include "runtime/monitor/state.h"
#include "runtime/state/notice.h"

/* Generous, as an audit first walks the writable folders. */
#define READY_WITHIN_MS 600000
#define LOOK_EVERY_MS 1000

const char *const monitor_fifos[] = {"stdout", "stderr"};

/* The kernel cannot tie a container to a process that is not its parent, so a guard does. */
static void fail_closed(void *context)
{
	struct monitor *monitor = context;
	const char *reason = "the monitor died";

	container_note_ending(&monitor->container, NULL, reason);
	monitor_kill(monitor);
	audit_exit(&monitor->audit.log, 128 + SIGKILL, reason);
	audit_log_flush(&monitor->audit.log);
}

/* The socket comes first: until then the caller's lock, held here too, keeps a second one away. */
static int leave_caller(struct monitor *monitor, int ready, int sinks[2], struct error *err)
{
	struct container *container = &monitor->container;
	int listener = unix_listen(
		arena_printf(container->arena, "/proc/self/fd/%d/" MONITOR_SOCKET, container->dir),
		SOCK_SEQPACKET | SOCK_NONBLOCK);

	if (listener < 0)
		return fail(err, listener, "make the monitor's socket");
	monitor->listener.fd = listener;
	for (int i = 0; i < 2 && container->output; i++)
		if ((sinks[i] = fcntl(container->output[i], F_DUPFD_CLOEXEC, 3)) < 0)
			return fail(err, -errno, "pass on the output of %s", container->id);
	/* The caller's own descriptor carries the lock. */
	container->dir = open_at(container->dir, ".", O_RDONLY | O_DIRECTORY);
	container->root = path_resolve(container->arena, container->root);
	const int kept[] = {container->dir, listener, ready,
			    sinks[0],	    sinks[1], container->listener ?: -1};
	if (container->dir < 0 || !container->root || detach_let_go(kept, COUNT_OF(kept)) < 0)
		return fail(err, -errno, "detach the monitor");
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	return 0;
}

/* Output that cannot be written is dropped, so that the container never waits for a full FIFO. */
static void drop_output(void *context)
{
	struct output *output = context;

	if (output->pump.write_error)
		pump_start(&output->pump, output->fifo, dup(STDOUT_FILENO));
}

static int copy_output(struct monitor *monitor, const int sinks[2], struct error *err)
{
	for (int i = 0; i < 2 && sinks[i] >= 0; i++) {
		struct output *output = &monitor->outputs[i];
		int fifo = open_at(monitor->container.dir, monitor_fifos[i], O_RDONLY | O_NONBLOCK);
		if (fifo < 0)
			return fail(err, fifo, "pass on the output of %s", monitor->container.id);
		*output = (struct output){{.ended = drop_output,
					   .context = output,
					   .is_shared = true,
					   .borrows_source = true},
					  fifo};
		pump_start(&output->pump, fifo, sinks[i]);
	}
	return 0;
}

static int set_up(struct monitor *monitor, int ready, struct error *err)
{
	struct container *container = &monitor->container;
	const struct record *record = &container->record;
	int sinks[2] = {-1, -1};

	if (leave_caller(monitor, ready, sinks, err) < 0 || copy_output(monitor, sinks, err) < 0)
		return err->code;
	monitor->init.fd = process_open(&record->init);
	if (monitor->init.fd < 0)
		return fail(err, monitor->init.fd, "monitor container %s", container->id);
	if (record->attended || record->tied_to.pid)
		monitor->attendant.fd = process_open(&record->creator);
	if (record->serves_chmod && container->listener > 0 &&
	    monitor_serve_chmod(take_fd(&container->listener), err) < 0)
		return err->code;

	struct audit_log *log = &monitor->audit.log;
	bool egress = container_has_egress(container->id, container->config, container->profile);
	if ((egress && egress_helper_spawn(&monitor->egress, container, log, err) < 0) ||
	    audit_open(&monitor->audit, container, &monitor->egress, err) < 0)
		return err->code;
	const struct fd_list guarded = {{0, 1, 2, container->dir, log->fd}, 5};
	monitor->guard.fd = guard_start(fail_closed, monitor, &guarded, err);
	if (monitor->guard.fd < 0)
		return err->code;
	return egress ? egress_helper_await(&monitor->egress, container, err) : 0;
}

/* Also one that has stopped early. The lock waits for a call, which may want to know why. */
static void delete_after_lifetime(struct monitor *monitor)
{
	struct container *container = &monitor->container;
	int64_t ends_at = container->record.timers.ends_at.value;
	struct error ignored;

	while (clock_now_ms() < ends_at && !container_is_deleted(container))
		poll(NULL, 0, MIN(clock_timeout(ends_at), LOOK_EVERY_MS));
	if (container_lock(container, LOCK_EXCLUSIVE, &ignored) == 0)
		monitor->actions->destroy(container, &ignored);
}

static _Noreturn void be_monitor(const struct container *container,
				 const struct monitor_actions *actions, int ready)
{
	struct monitor monitor = {
		*container,
		actions,
		.attendant.fd = -1,
		.guard.fd = -1,
		.waiter = -1,
		.exit_status = -1,
		.follower = NO_FOLLOWER,
		.egress = NO_EGRESS_HELPER,
		.audit.log.fd = -1,
		.audit.reader = NO_WORKER,
	};
	struct error err = {};

	if (set_up(&monitor, ready, &err) < 0) {
		egress_helper_stop(&monitor.egress);
		worker_dismiss(&monitor.audit.reader);
		process_dismiss(&monitor.guard.fd);
		send_with_fds(ready, &err, sizeof(err), NULL, 0);
		_exit(1);
	}
	/* If the caller has died, the container is still there to be watched. */
	send_with_fds(ready, &(struct error){}, sizeof(err), NULL, 0);
	close(ready);
	monitor_run(&monitor);
	/* A slow reader still gets all of the output. The flush puts a pump back in the loop. */
	for_each_in_array(output, monitor.outputs)
		pump_flush(&output->pump);
	while (monitor.outputs[0].pump.is_running || monitor.outputs[1].pump.is_running)
		loop_turn();
	if (monitor.waiter < 0 && monitor.container.record.timers.ends_at.set)
		delete_after_lifetime(&monitor);
	_exit(0);
}

int monitor_start(struct container *container, const struct monitor_actions *actions,
		  struct error *err)
{
	struct error answer;
	int ends[2];

	if (container_read_config(container, err) < 0 ||
	    (container->profile->audit &&
	     reach_check_outputs(container->profile->audit, NULL, err) < 0))
		return err->code;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "connect to the monitor");
	auto_close int ours = ends[0], theirs = ends[1];
	/* A container that can outlive its caller can also outlive the caller's cgroup. */
	bool moves = container->record.tied_to.pid == 0;
	auto_close int outside = moves ? cgroup_open_outside(&container->record.cgroup) : -1;
	int result = detach_fork("runcage-monitor", outside);
	if (result == 0 && moves)
		cgroup_move_outside(&container->record.cgroup);
	if (result == 0)
		be_monitor(container, actions, theirs);
	if (result < 0)
		return fail(err, result, "start the monitor");
	close_fd(&theirs);
	if (container->listener > 0)
		close_fd(&container->listener);

	if (wait_readable(ours, clock_now_ms() + READY_WITHIN_MS) < 0 ||
	    TEMP_FAILURE_RETRY(read(ours, &answer, sizeof(answer))) != sizeof(answer))
		return fail_saying(err, -ECHILD, "the monitor did not start");
	return answer.code < 0 ? fail_saying(err, answer.code, "%s", answer.message) : 0;
}
