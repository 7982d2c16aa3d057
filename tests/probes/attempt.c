/* attempt NAME...: makes each named system call, and prints "NAME ok" or "NAME EPERM" and so on. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define HIGH_BIT (1L << 32)
#define X32_BIT 0x40000000
#define I386_GETPID 20
#define FCHMODAT2 452
#define MSEAL 462
#define USER_MODE_ONLY 1
#define SET_ID (S_ISUID | 0755)

struct attempt {
	const char *name;
	long number;
	long arguments[5];
};

static char zeroes[512];
static struct sock_filter allow_all = {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW};
static struct sock_fprog filter = {1, &allow_all};
static struct open_how how = {.flags = O_CREAT | O_WRONLY, .mode = SET_ID};

/* None needs a capability to get as far as success, or as an error other than EPERM. */
static const struct attempt attempts[] = {
	{"uname", SYS_uname, {(long)zeroes}},
	{"getpriority", SYS_getpriority, {0}},
	{"ptrace", SYS_ptrace, {PTRACE_TRACEME}},
	{"seccomp", SYS_seccomp, {SECCOMP_SET_MODE_FILTER, 0, (long)&filter}},
	{"mseal", MSEAL, {0}},
	{"unassigned", 1000, {0}},
	{"unshare_files", SYS_unshare, {CLONE_FILES}},
	{"unshare_user", SYS_unshare, {CLONE_NEWUSER}},
	{"clone_user", SYS_clone, {CLONE_NEWUSER | SIGCHLD}},
	{"clone3", SYS_clone3, {(long)zeroes, 64}},
	{"setns", SYS_setns, {-1}},
	{"mount", SYS_mount, {0}},
	{"bpf", SYS_bpf, {-1}},
	{"io_uring", SYS_io_uring_setup, {1, (long)zeroes}},
	{"keyctl", SYS_keyctl, {KEYCTL_CAPABILITIES}},
	{"userfaultfd", SYS_userfaultfd, {USER_MODE_ONLY}},
	{"perf_event_open", SYS_perf_event_open, {0, 0, 0, 0, -1}},
	{"tiocsti", SYS_ioctl, {-1, TIOCSTI}},
	{"tiocsti_high", SYS_ioctl, {-1, TIOCSTI | HIGH_BIT}},
	{"tioclinux", SYS_ioctl, {-1, TIOCLINUX}},
	{"socket_unix", SYS_socket, {AF_UNIX, SOCK_STREAM}},
	{"socket_inet", SYS_socket, {AF_INET, SOCK_STREAM}},
	{"socket_route", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
	{"socket_uevent", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT}},
	{"socket_high", SYS_socket, {AF_NETLINK | HIGH_BIT, SOCK_RAW, NETLINK_KOBJECT_UEVENT}},
	{"socket_other", SYS_socket, {AF_UNSPEC, SOCK_STREAM}},
	{"x32", X32_BIT | SYS_getpid, {0}},
	{"i386", I386_GETPID, {0}},
	/* These work on files in the current folder, where "file" must exist. */
	{"chmod_plain", SYS_fchmodat, {AT_FDCWD, (long)"file", 0700}},
	{"fchmodat", SYS_fchmodat, {AT_FDCWD, (long)"file", SET_ID}},
	{"fchmodat2", FCHMODAT2, {AT_FDCWD, (long)"file", SET_ID}},
	{"openat", SYS_openat, {AT_FDCWD, (long)"openat", O_CREAT, SET_ID}},
	{"tmpfile", SYS_openat, {AT_FDCWD, (long)".", O_TMPFILE | O_RDWR, SET_ID}},
	{"mknodat", SYS_mknodat, {AT_FDCWD, (long)"mknodat", S_IFREG | SET_ID}},
	{"openat2", SYS_openat2, {AT_FDCWD, (long)"openat2", (long)&how, sizeof(how)}},
#ifdef __x86_64__
	{"chmod", SYS_chmod, {(long)"file", SET_ID}},
	{"creat", SYS_creat, {(long)"creat", SET_ID}},
	{"open", SYS_open, {(long)"open", O_CREAT, SET_ID}},
	{"mknod", SYS_mknod, {(long)"mknod", S_IFREG | SET_ID}},
#endif
	{0},
};

static int errno_of(const struct attempt *attempt)
{
	const long *given = attempt->arguments;

#ifdef __x86_64__
	if (strcmp(attempt->name, "i386") == 0) {
		int result = (int)attempt->number;
		__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
		return result < 0 ? -result : 0;
	}
#endif
	long result = syscall(attempt->number, given[0], given[1], given[2], given[3], given[4]);
	return result < 0 ? errno : 0;
}

/* In a child, so that no attempt changes or ends the next. */
static const char *outcome_of(const struct attempt *attempt)
{
	int status;
	pid_t child = fork();

	if (child == 0)
		_exit(errno_of(attempt));
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return "untried";
	if (WIFSIGNALED(status))
		return sigabbrev_np(WTERMSIG(status));
	return WEXITSTATUS(status) ? strerrorname_np(WEXITSTATUS(status)) : "ok";
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		for (const struct attempt *attempt = attempts; attempt->name; attempt++)
			if (strcmp(attempt->name, argv[i]) == 0)
				printf("%s %s\n", attempt->name, outcome_of(attempt));
	return 0;
}
