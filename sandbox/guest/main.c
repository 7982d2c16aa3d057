/*
 * runcage-init, the guest: the first process of a sandbox. It reaps, and answers the streams that
 * come through its door, which has no name that the workload could reach. All that runs in the
 * sandbox is its descendant, so that CRIU can save it. When it exits, the kernel ends the others.
 */
#include <linux/filter.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/socket.h"
#include "base/text.h"
#include "runtime/tiers/orders.h"
#include "sandbox/guest/connect.h"
#include "sandbox/guest/files/tool.h"
#include "sandbox/guest/folder.h"
#include "sandbox/guest/localhost.h"
#include "sandbox/guest/login.h"
#include "sandbox/guest/process.h"
#include "sandbox/user.h"

#define OWN_FAILURE 125
#define DOOR_FD 3

static bool starts_in_working_folder(const struct work *work)
{
	const char *folder = work->options.folder;

	return (work->request.kind <= REQUEST_CELL || work->request.kind == REQUEST_JOB) &&
	       (!folder || *folder != '/');
}

static int start(struct work *work)
{
	int found = starts_in_working_folder(work) ? folder_find(true) : 0;

	/* The interpreter does without, so that a cell can mend it. */
	if (found < 0 && work->options.command.count) {
		tell_outcome(work->caller, (struct outcome){OUTCOME_NO_FOLDER, -found});
		return 0;
	}
	switch (work->request.kind) {
	case REQUEST_COMMAND:
		return command_start(work);
	case REQUEST_INTERPRETER:
	case REQUEST_CELL:
		return interpreter_serve(work);
	case REQUEST_USER:
		return spawn_describe_user(work);
	case REQUEST_QUIET:
		tell_outcome(work->caller,
			     (struct outcome){is_quiet() ? OUTCOME_READY : OUTCOME_RUNNING});
		return 0;
	default:
		return job_serve(work);
	}
}

static void take_over(int socket, const struct request *request, const struct buffer *text)
{
	if (request->kind == REQUEST_CONNECT)
		connect_start(socket, request->port);
	else
		file_tool_start(socket, text);
}

static void wind_up(int knock)
{
	file_tools_end();
	connect_wind_up(knock);
}

static void read_outcome(int socket, struct outcome *outcome)
{
	recv(socket, outcome, sizeof(*outcome), MSG_DONTWAIT);
}

static void open_door(void *unused)
{
	auto_fd_list struct fd_list sent = {};
	int size = receive_with_fds(DOOR_FD, &(char){0}, 1, &sent);

	(void)unused;
	if (size == 0)
		_exit(OWN_FAILURE);
	if (sent.count)
		serve_stream(take_fd(&sent.fds[0]));
}

/* Only a signal from outside the sandbox counts. */
static void take_signal(void *context)
{
	const struct watch *signals = context;
	struct signalfd_siginfo info;

	if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
		return;
	int signal = (int)info.ssi_signo;
	if (signal != SIGCHLD && (info.ssi_code != SI_USER || info.ssi_pid != 0))
		return;
	if (command_take_signal(signal))
		return;
	if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP)
		_exit(128 + signal);
	if (signal == SIGCHLD) {
		interpreter_reap();
		jobs_forget_empty_groups();
		file_tools_forget_ended();
	}
}

/*
 * Linux drops a SIGKILL or SIGSTOP that is sent to an init from inside, and gVisor, whose mounts
 * are 9P, does not. A filter makes up for that in kill(), which is enough against a slip.
 */
static void ignore_own_kills(void)
{
	static struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_kill, 0, 6),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 1, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SIGKILL, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SIGSTOP, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct statfs about;

	if (statfs(".", &about) == 0 && about.f_type == V9FS_MAGIC)
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){COUNT_OF(steps), steps});
}

/* A tier that can hand on nothing but the standard streams has the door in place of the input. */
static int find_door(void)
{
	if (fcntl(DOOR_FD, F_GETFD) < 0) {
		if (dup2(STDIN_FILENO, DOOR_FD) < 0 || dup2(STDOUT_FILENO, STDIN_FILENO) < 0)
			return -1;
	}
	return fcntl(DOOR_FD, F_SETFD, FD_CLOEXEC);
}

int main(int argc, char **argv)
{
	static const struct runner runner = {
		start, read_outcome, discard_output, purge_all_but_jobs, true, take_over, wind_up};
	static struct watch door = {DOOR_FD, open_door}, signals = {-1, take_signal, &signals};
	sigset_t all;

	if (getpid() != 1 && argc == 2 && text_is(argv[1], FILE_TOOL))
		return file_tool_run();
	if (getpid() != 1 && argc == 4 && text_is(argv[1], WATCH_TOOL))
		return watch_tool_run(argv[2], argv[3]);
	if (getpid() != 1 && argc == 3 && text_is(argv[1], DOOR_NAMES_HOST))
		return sethostname(argv[2], strlen(argv[2])) < 0 ? OWN_FAILURE : 0;
	/*
	 * Anywhere else, a purge would reach other people's processes. The workload may have the
	 * same user, and is kept from the memory and the descriptors of what is not dumpable.
	 */
	if (getpid() != 1 || prctl(PR_SET_DUMPABLE, 0) < 0 || find_door() < 0)
		return OWN_FAILURE;
	/* The door's other end, unless the tier keeps that outside. */
	fcntl(DOOR_FD + 1, F_SETFD, FD_CLOEXEC);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signals.fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	ignore_own_kills();
	const char *folder = getenv(IMAGE_VARIABLE);
	if (signals.fd < 0 || folder_follow(folder, login_override) < 0 || login_prepare() < 0 ||
	    localhost_forward() < 0)
		return OWN_FAILURE;
	unsetenv(IMAGE_VARIABLE);
	spawn_prepare();
	serve_prepare(&runner);
	watch_for(&door, POLLIN);
	watch_for(&signals, POLLIN);
	for (;;)
		loop_turn();
}
