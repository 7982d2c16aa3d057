/*
 * The broker, the server's one lasting process with privileges. It reads nothing that comes from
 * outside: it gives each socket that the front sends a new worker, and forks sweepers when due.
 */
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/program.h"
#include "base/title.h"
#include "base/worker.h"
#include "server/broker/sweep.h"
#include "server/broker/worker.h"

/* A request has one, and for a moment another that dials a replica. */
#define MAX_WORKERS (2 * MAX_CONNECTIONS + 256)
/* After a worker has ended, which may have made something due. */
#define SWEEP_SOON_MS 500
#define RESTART_AFTER_MS 200
#define WORKERS_END_WITHIN_MS 20000

static struct broker {
	const struct server *server;
	struct front_launch *launch;
	/* The very file that was there at the start, whatever an upgrade puts in its place. */
	const char *program;
	pid_t front;
	bool has_served, is_stopping;
	struct watch orders, signals;
	struct timer sweep, restart;
	struct sweepers sweepers;
	/* Forked ahead of its request. It counts among the workers. */
	struct worker spare;
	size_t workers;
	struct error failure;
} broker;

static void be_worker(void *unused, int parent)
{
	auto_fd_list struct fd_list sent = {};

	(void)unused;
	title_set("runcage-spare");
	/* The terminal's Ctrl-C is for the broker, which lets its workers finish. */
	setpgid(0, 0);
	receive_with_fds(parent, &(char){0}, 1, &sent);
	close(parent);
	if (sent.count == 1)
		worker_serve(broker.server, sent.fds[0]);
}

static void provide_spare(void)
{
	if (broker.spare.socket < 0 && !broker.is_stopping && broker.workers < MAX_WORKERS &&
	    worker_start(&(struct job){be_worker}, &broker.spare, &(struct error){}) == 0)
		broker.workers++;
}

static int hand_over(int socket)
{
	provide_spare();
	auto_close int spare = take_fd(&broker.spare.socket);
	return send_fd_at_once(spare, socket);
}

/* The front's first message has no socket, and says that it is ready. */
static void take_order(void *unused)
{
	auto_fd_list struct fd_list sent = {};
	int size = receive_with_fds(broker.orders.fd, &(char){0}, 1, &sent);

	(void)unused;
	if (size == 0 || size == -ECONNRESET)
		watch_close(&broker.orders);
	if (size > 0 && !broker.has_served && broker.launch->ready)
		broker.launch->ready(broker.launch->context);
	broker.has_served |= size > 0;
	/* The spare may have been killed. */
	if (sent.count == 1 && hand_over(sent.fds[0]) < 0)
		hand_over(sent.fds[0]);
}

static void start_front(void *unused)
{
	struct front_launch *launch = broker.launch;
	auto_arena struct arena arena = {};
	int ends[2];

	(void)unused;
	watch_close(&broker.orders);
	broker.front = or_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
	if (broker.front == 0) {
		auto_close int theirs = launch->fds.fds[FRONT_FD_BROKER] = ends[1];
		broker.orders.fd = ends[0];
		broker.front = program_spawn(
			broker.program, string_list_vector(&arena, &launch->arguments),
			(char *[]){NULL}, launch->fds.fds, (int)launch->fds.count, 0);
	}
	watch_for(&broker.orders, POLLIN);
	if (broker.front < 0)
		broker.is_stopping = fail(&broker.failure, broker.front, "start runcage-front");
}

static void sweep(void *unused)
{
	(void)unused;
	timer_set(&broker.sweep, sweep_start_due(broker.server, &broker.sweepers));
}

static void see_front_go(int status)
{
	broker.front = 0;
	if (broker.is_stopping)
		return;
	if (broker.has_served && !broker.server->only) {
		warning("runcage-front has ended with status %d, and is started again", status);
		timer_set(&broker.restart, RESTART_AFTER_MS);
		return;
	}
	broker.is_stopping = true;
	if (status != 0)
		(void)fail_saying(&broker.failure, -ECHILD,
				  "runcage-front has ended with status %d", status);
}

static bool free_place(pid_t places[SWEEPERS], pid_t pid)
{
	for (int i = 0; i < SWEEPERS; i++) {
		if (places[i] == pid) {
			places[i] = 0;
			return true;
		}
	}
	return false;
}

/* As the first process of a pod it also gets orphans, which only make the count too low. */
static void reap(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		bool has_swept = free_place(broker.sweepers.of_timeouts, pid) ||
				 free_place(broker.sweepers.of_idleness, pid);
		int64_t wait = has_swept ? 0 : SWEEP_SOON_MS;
		if (pid == broker.front)
			see_front_go(process_shell_status(status));
		else if (!has_swept && broker.workers)
			broker.workers--;
		if (broker.sweep.is_set && broker.sweep.deadline > clock_now_ms() + wait)
			timer_set(&broker.sweep, wait);
	}
}

static void take_signal(void *unused)
{
	struct signalfd_siginfo info;

	(void)unused;
	if (read(broker.signals.fd, &info, sizeof(info)) == sizeof(info))
		broker.is_stopping |= info.ssi_signo != SIGCHLD;
	reap();
	/* Now, since a fork would slow the request that has just taken one. */
	provide_spare();
}

static bool is_busy(void)
{
	return broker.front > 0 || broker.workers ||
	       memcmp(&broker.sweepers, &(struct sweepers){}, sizeof(broker.sweepers)) != 0;
}

/* Each worker finds its socket closed, and ends once it has done what it was at. */
static void wind_down(void)
{
	bool is_late = false;
	struct timer limit = {loop_raise_flag, &is_late};

	timer_stop(&broker.sweep);
	timer_stop(&broker.restart);
	watch_close(&broker.orders);
	close_fd(&broker.spare.socket);
	if (broker.front > 0)
		kill(broker.front, SIGKILL);
	/* So that a client is refused, and does not wait for a server that is going. */
	if (broker.launch->fds.count > FRONT_FD_LISTENER)
		close_fd(&broker.launch->fds.fds[FRONT_FD_LISTENER]);
	timer_set(&limit, WORKERS_END_WITHIN_MS);
	while (is_busy() && !is_late)
		loop_turn();
	timer_stop(&limit);
	watch_close(&broker.signals);
}

int broker_run(const struct server *server, struct front_launch *front, struct error *err)
{
	static const int watched[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
	struct arena *arena = server->call->arena;
	const char *path;
	sigset_t set;

	if (companion_find(arena, "runcage-front", &path, err) < 0)
		return err->code;
	sigemptyset(&set);
	for_each_in_array(signal, watched) {
		struct sigaction present;
		/* As under nohup. */
		if (sigaction(*signal, NULL, &present) < 0 || present.sa_handler != SIG_IGN)
			sigaddset(&set, *signal);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	auto_close int program = open_at(AT_FDCWD, path, O_PATH);
	broker = (struct broker){server,
				 front,
				 arena_printf(arena, "/proc/%d/fd/%d", getpid(), program),
				 .orders = {-1, take_order},
				 .signals = {signalfd(-1, &set, SFD_CLOEXEC), take_signal},
				 .sweep = {sweep},
				 .restart = {start_front},
				 .spare = NO_WORKER};
	if (broker.signals.fd < 0)
		return fail(err, -errno, "watch for signals");
	watch_for(&broker.signals, POLLIN);
	start_front(NULL);
	if (!server->only)
		timer_set(&broker.sweep, 0);
	while (!broker.is_stopping)
		loop_turn();
	wind_down();
	*err = broker.failure;
	return err->code;
}
