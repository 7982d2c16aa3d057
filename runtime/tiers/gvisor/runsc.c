/* The command lines of runsc, what it says of a failure, and the `exec` that becomes it. */
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/number.h"
#include "base/process.h"
#include "runtime/tiers/gvisor/init.h"
#include "runtime/tiers/gvisor/reports.h"
#include "runtime/tiers/stage.h"

#define ERROR_LOG GVISOR_STAGE "/errors"
#define MAX_LOG_BYTES (1 << 20)
/* The cgroup and the writable space are runcage's, so runsc is to make neither. */
#define RUNSC "runsc --root=" RUNSC_STATE " --ignore-cgroups --overlay2=none --oci-seccomp"

#ifdef __x86_64__
#define TASK_CALLS "clone,clone3,fork,vfork"
#else
#define TASK_CALLS "clone,clone3"
#endif

static char *const environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};

static int execute_runsc(struct arena *arena, const char *command, struct error *err)
{
	const string_list words = split_words(arena, command);

	process_reset_signals();
	umask(0022);
	execve(GVISOR_RUNSC, string_list_vector(arena, &words), environment);
	return fail(err, -errno, "execute runsc");
}

/* A restore takes no descriptor but the standard streams, so a door is the guest's input. */
static _Noreturn void become_runner(const struct child *child, const char *flags, int state)
{
	const struct launch_io *io = child->launch->io;
	bool restores = state >= 0;
	struct buffer command = {};
	struct error err;

	buffer_printf(&command, RUNSC "%s", flags);
	if (io->door)
		buffer_add_text(&command, " --debug-log=" GVISOR_TRACE
					  " --strace --strace-syscalls=" TASK_CALLS);
	if (gvisor_shares_root(child))
		buffer_add_text(&command, " --file-access=shared");
	buffer_printf(&command, " --panic-log=/proc/1/fd/%d --log=" ERROR_LOG,
		      child->tier_fds[TIER_FD_LOG]);
	if (restores)
		buffer_printf(&command, " restore --image-path=/proc/1/fd/%d", state);
	else
		buffer_add_text(&command, " run");
	buffer_add_text(&command, " --bundle=" GVISOR_STAGE " --pid-file=" RUNSC_PID_FILE);
	for (int fd = 3; fd < 3 + io->kept_fds && !restores; fd++)
		buffer_printf(&command, " --pass-fd=%d:%d", fd, fd);
	if (io->door) {
		dup2(DOOR_SERVING_FD, STDIN_FILENO);
		close(DOOR_SERVING_FD);
		close(DOOR_KNOCKING_FD);
	}
	/* Keeps runsc's own complaints out of the workload's stream; they are in its log too. */
	int given = restores || child->plan->process.oci->terminal ? -1 : dup(STDERR_FILENO);
	if (given >= 0 && dup2(child->tier_fds[TIER_FD_LOG], STDERR_FILENO) >= 0)
		buffer_printf(&command, " --pass-fd=%d:2", given);
	buffer_add_text(&command, " " GUEST_ID);
	/* Out of the terminal's foreground, whose signals are for the guest. */
	setsid();
	if (io->door || stage_uncover(&err) == 0)
		execute_runsc(child->arena, command.bytes, &err);
	channel_write_failure(child->gate.report, &err);
	_exit(1);
}

/* Returns 0 in both processes, or an error. The log is to be of this run alone. */
static int fork_runsc(struct runsc *runsc, struct error *err)
{
	(void)!truncate(ERROR_LOG, 0);
	pid_t pid = fork();
	if (pid < 0)
		return fail(err, -errno, "start runsc");
	*runsc = (struct runsc){pid, -1};
	return 0;
}

int runsc_start(struct init *init, const char *flags, int state, struct error *err)
{
	if (fork_runsc(&init->runner, err) < 0)
		return err->code;
	if (init->runner.pid == 0)
		become_runner(init->child, flags, state);
	return 0;
}

static _Noreturn void become_asker(struct arena *arena, const char *command, int output)
{
	int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);

	if (null >= 0 &&
	    process_set_streams((int[]){null, output < 0 ? null : output, null}) == 0 &&
	    process_close_others(3, NULL, 0) == 0)
		execute_runsc(arena, arena_printf(arena, RUNSC " --log=" ERROR_LOG " %s", command),
			      &(struct error){});
	_exit(1);
}

int runsc_ask(struct init *init, const char *command, int output, int64_t milliseconds,
	      struct error *err)
{
	struct runsc *asker = &init->asker;

	if (fork_runsc(asker, err) < 0)
		return err->code;
	if (asker->pid == 0)
		become_asker(init->child->arena, command, output);
	if (init_await(asker, NULL, milliseconds) < 0) {
		kill(asker->pid, SIGKILL);
		return fail(err, -ETIMEDOUT, "runsc %.*s", (int)strcspn(command, " "), command);
	}
	return asker->status ? runsc_explain_failure(init->child, asker->status, err) : 0;
}

/* GVISOR_CRASHED with the report's first line, 0 for no report, or else why that is unknown. */
static int find_crash(int log, struct error *err)
{
	char start[8192] = "";
	ssize_t size = pread(log, start, sizeof(start) - 1, 0);

	return examine_confined(report_find_crash, &(struct buffer){start, MAX(size, 0)}, NULL,
				err);
}

bool gvisor_explain_end(int state_dir, char *message, size_t size)
{
	auto_close int log = open_at(state_dir, TIER_CRASH_LOG, O_RDONLY);
	struct error crash;

	if (log < 0 || find_crash(log, &crash) != GVISOR_CRASHED)
		return false;
	text_printable(message, size, crash.message);
	return true;
}

bool runsc_has_crashed(const struct child *child)
{
	return find_crash(child->tier_fds[TIER_FD_LOG], &(struct error){}) == GVISOR_CRASHED;
}

int runsc_explain_failure(const struct child *child, int status, struct error *err)
{
	auto_buffer struct buffer log = {};

	if (find_crash(child->tier_fds[TIER_FD_LOG], err) == GVISOR_CRASHED)
		return err->code;
	if (status == 128 + SIGKILL)
		return fail_saying(
			err, -ENOMEM,
			"runsc was killed as it started; is the memory limit too low for gVisor?");
	read_file_at(AT_FDCWD, ERROR_LOG, MAX_LOG_BYTES, &log);
	if (examine_confined(report_find_failure, &log, NULL, err) < 0)
		return err->code;
	return fail_saying(err, -ECHILD, "runsc ended with status %d before the program ran",
			   status);
}

struct entered {
	struct arena *arena;
	/* The process that becomes `runsc exec`. */
	struct process_identity runsc;
	int pidfd;
	/* Where it writes the pid that the command has in the guest. */
	int pid_file;
};

/* Or the command would outlive a kill and hold the streams, as after a probe's timeout. */
static void kill_entered(void *context)
{
	const struct entered *entered = context;
	int status = process_exit_status(entered->pidfd, &entered->runsc);
	char text[16] = "";
	uint64_t pid;

	if ((status >= 0 && status < 128) ||
	    pread(entered->pid_file, text, sizeof(text) - 1, 0) <= 0 ||
	    parse_unsigned(text, INT32_MAX, &pid) < 0)
		return;
	become_asker(entered->arena,
		     arena_printf(entered->arena, "kill --pid=%s " GUEST_ID " KILL", text), -1);
}

/* Returns the file for the pid. */
static int guard_entered(struct arena *arena, struct error *err)
{
	auto_close int self = process_open_pid(getpid());
	struct entered entered = {arena, .pidfd = self, or_errno(memfd_create("pid", 0))};
	int result = self < 0 ? self : process_identify(getpid(), &entered.runsc);

	if (result < 0 || entered.pid_file < 0)
		return fail(err, result < 0 ? result : entered.pid_file, "prepare to guard runsc");
	auto_close int guard = guard_start(kill_entered, &entered,
					   &(struct fd_list){{self, entered.pid_file}, 2}, err);
	return guard < 0 ? guard : entered.pid_file;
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
	auto_close int mark = open_at(AT_FDCWD, GVISOR_EXEC_MARK, O_RDONLY | O_CREAT);
	if (mark < 0)
		return fail(err, mark, "make " GVISOR_EXEC_MARK);
	int pid_file = guard_entered(arena, err);
	if (pid_file < 0 || channel_ask(child->channel, MESSAGE_READY, 0, err) < 0)
		return err->code;
	const char *command = arena_printf(
		arena,
		RUNSC
		" exec --process=/proc/self/fd/%d --internal-pid-file=/proc/self/fd/%d " GUEST_ID,
		file, pid_file);
	return execute_runsc(arena, command, err);
}
