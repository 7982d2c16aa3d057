/* The init's side of runtime/tiers/orders.h. */
#include "runtime/tiers/orders.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/file.h"
#include "runtime/checkpoint/dump.h"
#include "runtime/tiers/gvisor/init.h"

struct caller {
	struct init *init;
	struct watch connection;
	bool has_order;
	/* Whether the guest stands still for it. */
	bool has_paused;
};

/* A guest that cannot go on is as good as killed, and is then treated so. */
static void resume(struct caller *caller)
{
	struct init *init = caller->init;

	if (caller->has_paused && init->runner.status < 0 &&
	    runsc_ask(init, "resume " GUEST_ID, -1, runsc_patience(0), &(struct error){}) < 0)
		kill(init->runner.pid, SIGKILL);
	caller->has_paused = false;
}

static int checkpoint(struct init *init, int folder, struct error *err)
{
	auto_arena struct arena arena = {};
	uint64_t size = memory_held(init->child->launch->cgroup).total;
	/*
	 * Without --leave-running, even one that fails ends the guest. To compress would take it
	 * buffers for each processor, within the limit on memory.
	 */
	const char *command = arena_printf(
		&arena,
		"checkpoint --leave-running --compression=none --image-path=/proc/1/fd/%d " GUEST_ID,
		folder);

	return runsc_ask(init, command, -1, runsc_patience(size), err)
		       ?: obstacles_check_files(err);
}

static int save(struct caller *caller, int folder, struct error *err)
{
	struct init *init = caller->init;

	if (!init->runner.pid || caller->has_paused)
		return refuse(err, "its guest does not run");
	if (obstacles_check_container(init, err) < 0 ||
	    runsc_ask(init, "pause " GUEST_ID, -1, runsc_patience(0), err) < 0)
		return err->code;
	caller->has_paused = true;
	int result = obstacles_check_processes(init, err)
			     ?: gvisor_parts_take(check_save, init->child, err)
			     ?: checkpoint(init, folder, err);
	if (result < 0)
		resume(caller);
	return result;
}

static int go_to_sleep(struct caller *caller, struct error *err)
{
	if (!caller->has_paused)
		return refuse(err, "its guest has not been saved");
	caller->has_paused = false;
	init_end_guest(caller->init);
	return 0;
}

static int wake(struct init *init, int state, struct error *err)
{
	if (init->runner.pid)
		return fail(err, -EALREADY, "wake its guest");
	/* The report of an earlier try would be taken for this one's. */
	(void)!ftruncate(init->child->tier_fds[TIER_FD_LOG], 0);
	if (init_start_guest(init, state, err) == 0)
		return 0;
	init_end_guest(init);
	return err->code;
}

static int obey(struct caller *caller, int order, const struct fd_list *fds, struct error *err)
{
	if (order == ORDER_SAVE && fds->count == 1)
		return save(caller, fds->fds[0], err);
	if (order == ORDER_SLEEP)
		return go_to_sleep(caller, err);
	if (order == ORDER_WAKE && fds->count == 1)
		return wake(caller->init, fds->fds[0], err);
	return refuse(err, "its init does not know the order %d", order);
}

/* False once the caller has gone, or the guest has. */
static bool serve_order(struct caller *caller)
{
	auto_fd_list struct fd_list fds = {};
	struct error err;

	caller->has_order = false;
	watch_for(&caller->connection, POLLIN);
	init_await(&caller->init->runner, &caller->has_order, 0);
	watch_for(&caller->connection, 0);
	int order = caller->has_order ? order_take(caller->connection.fd, &fds) : -ESRCH;
	if (order >= 0)
		order_reply(caller->connection.fd, obey(caller, order, &fds, &err), &err);
	return order >= 0;
}

void init_serve_caller(struct init *init)
{
	auto_close int connection = accept4(init->orders.fd, NULL, NULL, SOCK_CLOEXEC);
	struct caller caller = {init, {connection, loop_raise_flag, &caller.has_order}};

	init->holds_signals = true;
	while (connection >= 0 && serve_order(&caller))
		continue;
	resume(&caller);
	init->holds_signals = false;
}
