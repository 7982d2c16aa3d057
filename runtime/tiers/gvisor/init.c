/* The init that runs runsc and stays beside it, and the `exec` that becomes runsc. */
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/number.h"
#include "base/process.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/tiers/gvisor/gvisor.h"

#define GUEST_ID "guest"
#define ERROR_LOG GVISOR_STAGE "/errors"
#define PID_FILE GVISOR_STAGE "/pid"
#define MAX_LOG_BYTES (1 << 20)
/* The cgroup and the writable space are runcage's, so runsc is to make neither. */
#define RUNSC "runsc --root=" GVISOR_STAGE "/state --ignore-cgroups --overlay2=none --oci-seccomp"

#ifdef __x86_64__
#define TASK_CALLS "clone,clone3,fork,vfork"
#else
#define TASK_CALLS "clone,clone3"
#endif

struct init {
	struct child *child;
	pid_t runsc;
	/* Its exit status, or -1 while it runs. */
	int status;
	int sentry;
	struct watch signals;
	struct gvisor_trace trace;
};

static char *const environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};

static int execute_runsc(struct arena *arena, const char *command, struct error *err)
{
	const string_list words = split_words(arena, command);

	process_reset_signals();
	umask(0022);
	execve(GVISOR_RUNSC, string_list_vector(arena, &words), environment);
	return fail(err, -errno, "execute runsc");
}

static _Noreturn void become_runsc(const struct child *child, const char *flags, struct error *err)
{
	const struct launch_io *io = child->launch->io;
	struct buffer command = {};

	buffer_printf(&command, RUNSC "%s", flags);
	if (io->door)
		buffer_add_text(&command, " --debug-log=" GVISOR_TRACE
					  " --strace --strace-syscalls=" TASK_CALLS);
	if (gvisor_shares_root(child))
		buffer_add_text(&command, " --file-access=shared");
	buffer_printf(&command, " --panic-log=/proc/1/fd/%d --log=" ERROR_LOG,
		      child->tier_fds[TIER_FD_LOG]);
	buffer_add_text(&command, " run --bundle=" GVISOR_STAGE " --pid-file=" PID_FILE);
	for (int fd = 3; fd < 3 + io->kept_fds; fd++)
		buffer_printf(&command, " --pass-fd=%d:%d", fd, fd);
	if (io->door) {
		close(DOOR_KNOCKING_FD);
		buffer_add_text(&command, " --pass-fd=3:3");
	}
	/* Keeps runsc's own complaints out of the workload's stream; they are in its log too. */
	int given = child->plan->process.oci->terminal ? -1 : dup(STDERR_FILENO);
	if (given >= 0 && dup2(child->tier_fds[TIER_FD_LOG], STDERR_FILENO) >= 0)
		buffer_printf(&command, " --pass-fd=%d:2", given);
	buffer_add_text(&command, " " GUEST_ID);
	/* Out of the terminal's foreground, whose signals are for the guest. */
	setsid();
	execute_runsc(child->arena, command.bytes, err);
	channel_write_failure(child->gate.report, err);
	_exit(1);
}

/* The line with which Go's runtime begins a report. The workload may have a say in its words. */
static bool find_crash(int log, char *message, size_t size)
{
	char text[8192] = "", *rest = text;

	(void)!pread(log, text, sizeof(text) - 1, 0);
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (!text_after(line, "panic: ") && !text_after(line, "fatal error: ") &&
		    !text_after(line, "SIG"))
			continue;
		for (char *at = line; *at; at++)
			if (*at < ' ' || *at > '~')
				*at = '?';
		snprintf(message, size, "gVisor crashed: %s", line);
		return true;
	}
	return false;
}

bool gvisor_explain_end(int state_dir, char *message, size_t size)
{
	auto_close int log = open_at(state_dir, TIER_CRASH_LOG, O_RDONLY);

	return log >= 0 && find_crash(log, message, size);
}

static int explain_failure(const struct child *child, int status, struct error *err)
{
	struct arena *arena = child->arena;
	char crash[256];
	auto_buffer struct buffer log = {};
	struct json *entry;

	if (find_crash(child->tier_fds[TIER_FD_LOG], crash, sizeof(crash)))
		return fail_saying(err, -ECHILD, "%s", crash);
	if (status == 128 + SIGKILL)
		return fail_saying(
			err, -ENOMEM,
			"runsc was killed as it started; is the memory limit too low for gVisor?");
	read_file_at(AT_FDCWD, ERROR_LOG, MAX_LOG_BYTES, &log);
	const char *line = buffer_text(&log);
	if (json_parse(arena, ERROR_LOG, line, strcspn(line, "\n"), &entry, err) == 0 &&
	    json_get_text(entry, "msg"))
		return fail_saying(err, -ECHILD, "runsc: %s", json_get_text(entry, "msg"));
	return fail_saying(err, -ECHILD, "runsc ended with status %d before the program ran",
			   status);
}

/* gVisor's kernel, which hands the signals that it gets to the guest's first process. */
static int open_sentry(void)
{
	char text[24];
	uint64_t pid;
	int result = read_value_at(AT_FDCWD, PID_FILE, text, sizeof(text));

	if (result >= 0)
		result = parse_unsigned(text, INT32_MAX, &pid);
	return result < 0 ? result : process_open_pid((pid_t)pid);
}

/* Returns the exit status of `runsc` once that is among the children that have ended, or -1. */
static int reap(pid_t runsc)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
		if (pid == runsc)
			return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return -1;
}

static void take_signal(void *context)
{
	struct init *init = context;
	struct signalfd_siginfo info;

	if (read(init->signals.fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCHLD) {
		init->status = reap(init->runsc);
	} else if (info.ssi_signo == SIGUSR1 && info.ssi_pid != 0) {
		init->sentry = open_sentry();
		struct error err;
		if (gvisor_parts_take(attend, init->child, &err) < 0) {
			channel_write_failure(init->child->gate.report, &err);
			_exit(1);
		}
		gate_close(&init->child->gate);
	} else if (init->sentry >= 0) {
		process_signal(init->sentry, (int)info.ssi_signo);
	}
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

static int start_runsc(struct init *init, struct error *err)
{
	auto_buffer struct buffer flags = {};
	sigset_t signals;

	if (gvisor_parts_take(prepare, init->child, &flags, err) < 0)
		return err->code;
	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	watch_close(&init->signals);
	init->signals = (struct watch){signalfd(-1, &signals, SFD_CLOEXEC), take_signal, init};
	init->runsc = init->signals.fd < 0 ? -1 : fork();
	if (init->runsc < 0)
		return fail(err, -errno, "start runsc");
	if (init->runsc == 0)
		become_runsc(init->child, buffer_text(&flags), err);
	watch_for(&init->signals, POLLIN);
	return 0;
}

/*
 * Lack of memory kills all of gVisor, where elsewhere it kills one process. The files and the door
 * are out here, so a guest that was there to stay can be started again, without its processes.
 */
static bool clear_for_restart(struct init *init)
{
	const struct launch_io *io = init->child->launch->io;
	char crash[256];

	if (!io->door || io->dies_with_parent || init->status != 128 + SIGKILL ||
	    init->sentry < 0 ||
	    find_crash(init->child->tier_fds[TIER_FD_LOG], crash, sizeof(crash)))
		return false;
	close_fd(&init->sentry);
	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		continue;
	return remove_tree_at(AT_FDCWD, GVISOR_STAGE "/state") == 0;
}

int gvisor_start(struct child *child, struct rootfs *rootfs, struct error *err)
{
	struct init init = {child, .sentry = -1, .signals.fd = -1};

	if (child->in_user_namespace && setgroups(0, NULL) < 0)
		return fail(err, -errno, "leave the caller's groups");
	/* runsc opens files in /proc/1. The guest sees no process of the host's. */
	if (child->in_user_namespace)
		prctl(PR_SET_DUMPABLE, 1);
	if (gvisor_stage(child, rootfs->root, err) < 0)
		return err->code;
	if (chdir(GVISOR_STAGE) < 0)
		return fail(err, -errno, "enter " GVISOR_STAGE);
	process_reset_signals();
	loop_forget();
	if (wait_for_start(&init, err) < 0)
		return err->code;
	do {
		if (start_runsc(&init, err) < 0)
			return err->code;
		for (init.status = -1; init.status < 0;)
			loop_turn();
	} while (clear_for_restart(&init));
	if (child->gate.report >= 0)
		return explain_failure(child, init.status, err);
	_exit(init.status);
}

int gvisor_enter(struct child *child, struct error *err)
{
	struct arena *arena = child->arena;
	const struct json *process =
		schema_encode(arena, &oci_process_schema, gvisor_process(arena, child->plan));

	if (child->launch->io->kept_fds)
		return tier_refuse(&gvisor_tier, "passing descriptors to an exec", err);
	int result = process_close_others(3, &child->channel, 1);
	int file = result < 0 ? result : or_errno(memfd_create("process", 0));
	result = file < 0 ? file : json_write_fd(process, JSON_COMPACT, file);
	if (result < 0)
		return fail(err, result, "write the process for runsc");
	if (channel_ask(child->channel, MESSAGE_READY, 0, err) < 0)
		return err->code;
	const char *command =
		arena_printf(arena, RUNSC " exec --process=/proc/self/fd/%d " GUEST_ID, file);
	return execute_runsc(arena, command, err);
}
