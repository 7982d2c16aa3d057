#include "base/process.h"

#include <limits.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

#define START_TIME_FIELD 22
#define EXIT_STATUS_FIELD 52
#define STAT_SIZE 1024

/* PIDFD_GET_INFO of Linux 6.15, which older headers lack. */
struct exit_info {
	uint64_t mask;
	uint32_t others[13];
	int32_t wait_status;
};
#define GET_EXIT_INFO _IOWR(0xff, 11, struct exit_info)
#define HAS_EXIT_INFO (1 << 3)

static int read_stat(pid_t pid, char line[STAT_SIZE])
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	int result = read_value_at(AT_FDCWD, path, line, STAT_SIZE);
	return result == -ENOENT ? -ESRCH : result;
}

static int stat_field(const char *line, int number, uint64_t *value)
{
	/* The second field is a name that the process chose, so count from its end. */
	const char *field = strrchr(line, ')');
	char digits[24];

	for (int i = 2; field && i < number; i++)
		field = strchr(field + 1, ' ');
	if (!field || sscanf(field, " %23s", digits) != 1)
		return -EBADMSG;
	return parse_unsigned(digits, UINT64_MAX, value);
}

int process_identify(pid_t pid, struct process_identity *identity)
{
	char line[STAT_SIZE];
	int result = read_stat(pid, line);

	identity->pid = pid;
	return result < 0 ? result : stat_field(line, START_TIME_FIELD, &identity->start_time);
}

bool process_named_has_ended(const char *text, char **rest)
{
	struct process_identity identity;

	identity.pid = (pid_t)strtol(text, rest, 10);
	identity.start_time = strtoull(*rest, rest, 10);
	auto_close int pidfd = process_open(&identity);
	return pidfd == -ESRCH;
}

int read_boot_id(char id[BOOT_ID_SIZE])
{
	return read_value_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", id, BOOT_ID_SIZE);
}

int process_open_root(pid_t pid, const char *beneath)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/root%s", pid, beneath);
	return open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

int process_shell_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_exit_status(int pidfd, const struct process_identity *identity)
{
	struct exit_info info = {.mask = HAS_EXIT_INFO};
	uint64_t start_time, status;
	char line[STAT_SIZE];

	if (read_stat(identity->pid, line) < 0 ||
	    stat_field(line, START_TIME_FIELD, &start_time) < 0 ||
	    start_time != identity->start_time ||
	    stat_field(line, EXIT_STATUS_FIELD, &status) < 0) {
		if (ioctl(pidfd, GET_EXIT_INFO, &info) < 0 || !(info.mask & HAS_EXIT_INFO))
			return -ESRCH;
		status = info.wait_status;
	}
	return process_shell_status((int)status);
}

int process_open_pid(pid_t pid)
{
	return or_errno(syscall(SYS_pidfd_open, pid, 0));
}

int process_open(const struct process_identity *identity)
{
	struct process_identity present;

	if (identity->pid <= 0)
		return -ESRCH;
	auto_close int pidfd = process_open_pid(identity->pid);
	/* These two mean that the pid is now a thread's. */
	if (pidfd == -EINVAL || pidfd == -ENOENT)
		return -ESRCH;
	int result = pidfd < 0 ? pidfd : process_identify(identity->pid, &present);
	if (result < 0)
		return result;
	if (present.start_time != identity->start_time || process_has_ended(pidfd))
		return -ESRCH;
	return take_fd(&pidfd);
}

int process_signal(int pidfd, int signal)
{
	return or_errno(syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0));
}

bool process_has_ended(int pidfd)
{
	return wait_readable(pidfd, 0) == 0;
}

int process_take_fd(int pidfd, int number)
{
	return or_errno(syscall(SYS_pidfd_getfd, pidfd, number, 0));
}

int process_reap(int pidfd)
{
	siginfo_t info = {};

	if (TEMP_FAILURE_RETRY(waitid(P_PIDFD, pidfd, &info, WEXITED | __WALL)) < 0)
		return or_errno(-1);
	return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

void process_dismiss(int *pidfd)
{
	if (*pidfd >= 0 && process_signal(*pidfd, SIGKILL) == 0)
		process_reap(*pidfd);
	close_fd(pidfd);
}

static pid_t clone_directly(uint64_t flags, int cgroup, int *pidfd)
{
	struct clone_args args = {
		.flags = flags | CLONE_PIDFD | (cgroup >= 0 ? CLONE_INTO_CGROUP : 0),
		.pidfd = (uintptr_t)pidfd,
		.exit_signal = flags & CLONE_PARENT ? 0 : SIGCHLD,
		.cgroup = cgroup >= 0 ? cgroup : 0,
	};

	*pidfd = -1;
	pid_t pid = or_errno(syscall(SYS_clone3, &args, sizeof(args)));
	if (pid <= 0)
		*pidfd = -1;
	return pid;
}

/*
 * Only fork() takes libc's locks and forgets the other threads. Without that, a child can hang in
 * malloc() or setresuid(). So a forked copy makes the clone, as its own sibling, and exits.
 */
static pid_t clone_through_fork(uint64_t flags, int cgroup, int *pidfd)
{
	int ends[2];

	*pidfd = -1;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return or_errno(-1);
	auto_close int answer = ends[0], report = ends[1];
	pid_t pid, copy = or_errno(fork());
	if (copy == 0) {
		pid = clone_directly(flags | CLONE_PARENT | CLONE_CLEAR_SIGHAND, cgroup, pidfd);
		if (pid != 0)
			_exit(write_all(report, &pid, sizeof(pid)) < 0);
	}
	if (copy <= 0)
		return copy;
	TEMP_FAILURE_RETRY(waitpid(copy, NULL, 0));
	if (read(answer, &pid, sizeof(pid)) != sizeof(pid))
		return -ECHILD;
	if (pid < 0 || (*pidfd = process_open_pid(pid)) >= 0)
		return pid;
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return take_fd(pidfd);
}

pid_t process_clone(uint64_t flags, int cgroup, int *pidfd)
{
	bool is_alone = __libc_single_threaded || flags & CLONE_PARENT;

	return (is_alone ? clone_directly : clone_through_fork)(flags, cgroup, pidfd);
}

void process_reset_signals(void)
{
	/* The kernel's own call, because libc hides the two signals that it keeps for threads. */
	static const unsigned long default_action[4];
	sigset_t none;

	for (int signal = 1; signal < NSIG; signal++)
		if (signal != SIGKILL && signal != SIGSTOP)
			syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(uint64_t));
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int process_watch_interrupts(void)
{
	sigset_t interrupts;

	sigemptyset(&interrupts);
	sigaddset(&interrupts, SIGINT);
	sigaddset(&interrupts, SIGTERM);
	return or_errno(signalfd(-1, &interrupts, SFD_CLOEXEC));
}

int process_wait_interruptibly(int fd, int pidfd)
{
	auto_close int interrupts = process_watch_interrupts();
	struct pollfd watched[] = {{fd, POLLIN}, {pidfd, POLLIN}, {interrupts, POLLIN}};

	if (TEMP_FAILURE_RETRY(poll(watched, 3, -1)) < 0)
		return or_errno(-1);
	return watched[0].revents || watched[1].revents ? 0 : -ECANCELED;
}

int process_set_streams(const int streams[3])
{
	int moved[3], result = 0;

	/* Out of the way first, since one stream may be where another is to go. */
	for (int i = 0; i < 3; i++) {
		bool stays = streams[i] < 0 || streams[i] == i;
		moved[i] = stays ? -1 : fcntl(streams[i], F_DUPFD_CLOEXEC, 3);
		if (!stays && moved[i] < 0)
			result = or_errno(-1);
	}
	for (int i = 0; i < 3; i++) {
		if (moved[i] >= 0 && dup2(moved[i], i) < 0)
			result = or_errno(-1);
		close_fd(&moved[i]);
	}
	return result;
}

int process_close_others(int first, const int *keep, size_t count)
{
	for (unsigned from = first;;) {
		unsigned next = ~0U;
		for (size_t i = 0; i < count; i++)
			if (keep[i] >= 0 && (unsigned)keep[i] >= from && (unsigned)keep[i] < next)
				next = keep[i];
		/* gVisor takes no last number beyond INT_MAX. */
		if (next > from && close_range(from, next == ~0U ? INT_MAX : next - 1, 0) < 0)
			return or_errno(-1);
		if (next == ~0U)
			return 0;
		from = next + 1;
	}
}

void process_raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int realtime_signal(const char *name)
{
	bool from_top = strncasecmp(name, "RTMAX", 5) == 0;
	int base = from_top ? SIGRTMAX : SIGRTMIN;
	uint64_t offset;

	if (!from_top && strncasecmp(name, "RTMIN", 5) != 0)
		return -EINVAL;
	if (!name[5])
		return base;
	if (name[5] != (from_top ? '-' : '+') ||
	    parse_unsigned(name + 6, SIGRTMAX - SIGRTMIN, &offset) < 0)
		return -EINVAL;
	return from_top ? base - (int)offset : base + (int)offset;
}

int signal_from_name(const char *name)
{
	uint64_t number;

	if (parse_unsigned(name, NSIG - 1, &number) == 0)
		return (int)number;
	if (strncasecmp(name, "SIG", 3) == 0)
		name += 3;
	for (int signal = 1; signal < SIGRTMIN; signal++)
		if (sigabbrev_np(signal) && strcasecmp(name, sigabbrev_np(signal)) == 0)
			return signal;
	return strcasecmp(name, "IO") == 0 ? SIGIO : realtime_signal(name);
}
