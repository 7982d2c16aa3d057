/* The init that runs runsc and stays beside it, also while the guest is on disk. */
#include "runtime/tiers/gvisor/init.h"

#include <grp.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/number.h"
#include "base/process.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/tiers/orders.h"
#include "runtime/tiers/stage.h"

pid_t init_read_sentry_pid(void)
{
	char text[24];
	uint64_t pid;
	int result = read_value_at(AT_FDCWD, RUNSC_PID_FILE, text, sizeof(text));

	if (result >= 0)
		result = parse_unsigned(text, INT32_MAX, &pid);
	return result < 0 ? result : (pid_t)pid;
}

static void reap(struct init *init)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (pid == init->runner.pid)
			init->runner.status = process_shell_status(status);
		if (pid == init->asker.pid)
			init->asker.status = process_shell_status(status);
	}
}

static void take_signal(void *context)
{
	struct init *init = context;
	struct signalfd_siginfo info;

	if (read(init->signals.fd, &info, sizeof(info)) != sizeof(info))
		return;
	int signal = (int)info.ssi_signo;
	if (signal == SIGCHLD)
		reap(init);
	else if (signal == SIGUSR1 && info.ssi_pid != 0)
		init->has_started = true;
	/* As the guest behind a door would, so that a shutdown is not kept waiting. */
	else if (signal == SIGTERM && !init->runner.pid && init->child->launch->io->door)
		_exit(128 + signal);
	else if (init->holds_signals || init->sentry < 0)
		sigaddset(&init->held_signals, signal);
	else
		process_signal(init->sentry, signal);
}

static void pass_on_held_signals(struct init *init)
{
	for (int signal = 1; signal < NSIG && init->sentry >= 0; signal++) {
		if (sigismember(&init->held_signals, signal) > 0)
			process_signal(init->sentry, signal);
		sigdelset(&init->held_signals, signal);
	}
}

int init_await(const struct runsc *runsc, const bool *done, int64_t milliseconds)
{
	bool is_late = false;
	struct timer timer = {loop_raise_flag, &is_late};

	if (milliseconds)
		timer_set(&timer, milliseconds);
	while (runsc->status < 0 && !(done && *done) && !is_late)
		loop_turn();
	timer_stop(&timer);
	return is_late ? -ETIMEDOUT : 0;
}

static int wait_for_start(struct init *init, struct error *err)
{
	struct child *child = init->child;
	const struct launch_io *io = child->launch->io;
	int listener;

	if (child_settle_descriptors(child, err) < 0)
		return err->code;
	if (io->dies_with_parent && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return fail(err, -errno, "tie the process to its parent");
	if ((io->door && gvisor_trace_open(&init->trace, err) < 0) ||
	    (child->config_filter.instructions &&
	     filter_install(&child->config_filter, &listener, err) < 0) ||
	    channel_ask(child->channel, MESSAGE_READY, 0, err) < 0)
		return err->code;
	close_fd(&child->channel);
	return gate_wait(&child->gate, err);
}

static int watch_signals_and_orders(struct init *init, struct error *err)
{
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	init->signals = (struct watch){signalfd(-1, &signals, SFD_CLOEXEC), take_signal, init};
	if (init->signals.fd < 0)
		return fail(err, -errno, "watch for signals");
	watch_for(&init->signals, POLLIN);
	init->orders = (struct watch){init->child->tier_fds[TIER_FD_ORDERS], loop_raise_flag,
				      &init->has_caller};
	return 0;
}

int init_start_guest(struct init *init, int state, struct error *err)
{
	auto_buffer struct buffer flags = {};
	int64_t patience = state < 0 ? 0 : runsc_patience(image_size(state));

	init->has_started = false;
	if (gvisor_parts_take(prepare, init->child, &flags, err) < 0 ||
	    runsc_start(init, buffer_text(&flags), state, err) < 0)
		return err->code;
	if (init_await(&init->runner, &init->has_started, patience) < 0)
		return fail(err, -ETIMEDOUT, "runsc restore");
	if (!init->has_started)
		return runsc_explain_failure(init->child, init->runner.status, err);
	init->sentry = process_open_pid(init_read_sentry_pid());
	return 0;
}

void init_end_guest(struct init *init)
{
	close_fd(&init->sentry);
	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		continue;
	init->runner = init->asker = (struct runsc){0, -1};
	remove_tree_at(AT_FDCWD, RUNSC_STATE);
	unlink(GVISOR_EXEC_MARK);
	malloc_trim(0);
}

/* Only a process in the guest can do it, and only the program behind a door is known to. */
static int name_copy(struct init *init, struct error *err)
{
	const struct child *child = init->child;
	const char *name = child->plan->config->hostname;

	if (!child->launch->io->door || text_is_empty(name))
		return 0;
	const char *command = arena_printf(child->arena,
					   "exec --user=0:0 --cap=CAP_SYS_ADMIN --cwd=/ " GUEST_ID
					   " %s " DOOR_NAMES_HOST " %s",
					   child->plan->process.oci->args.items[0], name);
	return runsc_ask(init, command, -1, runsc_patience(0), err) < 0
		       ? fail_within(err, "give the copy its host name")
		       : 0;
}

/*
 * Lack of memory kills all of gVisor, where elsewhere it kills one process. The files and the door
 * are out here, so a guest that was there to stay can be started again, without its processes.
 */
static void restart_or_exit(struct init *init)
{
	const struct launch_io *io = init->child->launch->io;
	int status = init->runner.status;

	if (!io->door || io->dies_with_parent || status != 128 + SIGKILL ||
	    runsc_has_crashed(init->child))
		_exit(status);
	init_end_guest(init);
	if (init_start_guest(init, -1, &(struct error){}) < 0)
		_exit(status);
}

static _Noreturn void stay(struct init *init)
{
	for (;;) {
		pass_on_held_signals(init);
		watch_for(&init->orders, POLLIN);
		init_await(&init->runner, &init->has_caller, 0);
		watch_for(&init->orders, 0);
		if (init->runner.status >= 0)
			restart_or_exit(init);
		else
			init_serve_caller(init);
		init->has_caller = false;
	}
}

int gvisor_start(struct child *child, struct rootfs *rootfs, struct error *err)
{
	struct init init = {child, .sentry = -1};
	int *state = &child->tier_fds[TIER_FD_SAVED_STATE];

	prctl(PR_SET_NAME, "runcage-init");
	if (child->in_user_namespace && setgroups(0, NULL) < 0)
		return fail(err, -errno, "leave the caller's groups");
	/* runsc opens files in /proc/1. The guest sees no process of the host's. */
	if (child->in_user_namespace)
		prctl(PR_SET_DUMPABLE, 1);
	if (gvisor_stage(child, rootfs->root, err) < 0 ||
	    (!child->launch->io->door && stage_cover(rootfs->root, err) < 0))
		return err->code;
	if (chdir(GVISOR_STAGE) < 0)
		return fail(err, -errno, "enter " GVISOR_STAGE);
	process_reset_signals();
	loop_forget();
	if (wait_for_start(&init, err) < 0 || watch_signals_and_orders(&init, err) < 0 ||
	    init_start_guest(&init, *state, err) < 0 || (*state >= 0 && name_copy(&init, err) < 0))
		return err->code;
	close_fd(state);
	gate_close(&child->gate);
	stay(&init);
}
