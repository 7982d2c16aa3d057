#include "shim/daemon.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/detach.h"
#include "base/file.h"
#include "shim/events.h"
#include "shim/service.h"

#define FIRST_RPC_MS 60000
/* At the end, how long it waits for a reader, or for containerd, that takes nothing. */
#define LINGER_MS 10000
#define TRIM_DELAY_MS 500
/* The kernel's headers name it from 5.16 on. */
#ifndef PR_SCHED_CORE_SCOPE_THREAD_GROUP
#define PR_SCHED_CORE_SCOPE_THREAD_GROUP 1
#endif

struct shim shim;

/* One write that cannot block: when containerd does not read its log, lines are dropped. */
static void log_warning(const char *message)
{
	char line[3 * sizeof(struct error)];
	int size = snprintf(line, sizeof(line), "time=\"%s\" level=warning runcage: %.2048s\n",
			    timestamp_now().text, message);

	(void)!write(STDERR_FILENO, line, size);
}

static int detach(int listener, struct error *err)
{
	/* For reading too, so that it outlasts a restart of containerd. */
	auto_close int log = open_at(AT_FDCWD, "log", O_RDWR | O_APPEND | O_NONBLOCK);
	int result = detach_let_go((int[]){listener, log}, 2) ?: process_set_streams((int[]){-1, -1, log}) ?: or_errno(prctl(PR_SET_CHILD_SUBREAPER, 1));

	warning_set_handler(log_warning);
	signal(SIGPIPE, SIG_IGN);
	return result < 0 ? fail(err, result, "detach from containerd") : 0;
}

static void reap_children(void *context)
{
	const struct watch *signals = context;
	struct signalfd_siginfo ignored;
	int status;

	(void)!read(signals->fd, &ignored, sizeof(ignored));
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		workers_catch_up(pid);
		tasks_note_exit(pid, process_shell_status(status));
	}
}

/* Also ends a shim that containerd has started and then forgotten, as when it crashed. */
static void serve(void)
{
	bool is_forgotten = false;
	struct timer first_rpc = {loop_raise_flag, &is_forgotten};

	timer_set(&first_rpc, FIRST_RPC_MS);
	while (!LIST_EMPTY(&tasks) ||
	       !(shim.is_shut_down || server_is_deserted() || is_forgotten)) {
		loop_turn();
		if (!LIST_EMPTY(&tasks))
			timer_stop(&first_rpc);
	}
	timer_stop(&first_rpc);
}

static void linger(void)
{
	bool is_over = false;
	struct timer patience = {loop_raise_flag, &is_over};

	timer_set(&patience, LINGER_MS);
	while (!is_over && (copiers_are_busy() || events_are_pending())) {
		uint64_t progress = copiers_progress();
		loop_turn();
		if (copiers_progress() != progress)
			timer_set(&patience, LINGER_MS);
	}
	timer_stop(&patience);
}

static void trim(void *unused)
{
	(void)unused;
	malloc_trim(0);
}

void heap_trim_soon(void)
{
	static struct timer timer = {trim};

	if (!timer.is_set)
		timer_set(&timer, TRIM_DELAY_MS);
}

void daemon_shut_down(void)
{
	/* Only once: by the second time, the path may be a new shim's. */
	if (!shim.is_shut_down)
		unlink(shim.socket_path);
	shim.is_shut_down = true;
	server_stop_listening();
}

int daemon_run(int listener, struct error *err)
{
	static struct watch signals = {-1, reap_children, &signals};
	sigset_t children;

	if (detach(listener, err) < 0)
		return err->code;
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	signals.fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signals.fd < 0)
		return fail(err, -errno, "watch for the exits of children");
	watch_for(&signals, POLLIN);

	/* Keeps other pods off the sibling threads of a core. The containers inherit the cookie. */
	if (!text_is_empty(getenv("SCHED_CORE")) &&
	    prctl(PR_SCHED_CORE, PR_SCHED_CORE_CREATE, 0, PR_SCHED_CORE_SCOPE_THREAD_GROUP, 0) < 0)
		warning("core scheduling is not available: %s", strerror(errno));
	workers_prepare();
	server_start(listener, service_handle, tasks_drop_abandoned);
	serve();
	daemon_shut_down();
	linger();
	return 0;
}
