/* runcage's own filter for the hardened profiles. docs/system-calls.md gives the reasons. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/socket.h>

#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"

// clang-format off
#define _(name) CALL_##name
static const short allowed_calls[] = {
	/* Descriptors */
	_(close), _(close_range), _(copy_file_range), _(dup), _(dup2), _(dup3), _(fadvise64),
	_(fallocate), _(fcntl), _(fdatasync), _(flock), _(fsync), _(ftruncate), _(lseek), _(pipe),
	_(pipe2), _(pread64), _(preadv), _(preadv2), _(pwrite64), _(pwritev), _(pwritev2), _(read),
	_(readahead), _(readv), _(sendfile), _(splice), _(sync), _(sync_file_range), _(syncfs),
	_(tee), _(write), _(writev), _(cachestat),
	/* Paths */
	_(access), _(chdir), _(chroot), _(creat), _(faccessat), _(faccessat2), _(fchdir), _(getcwd),
	_(getdents), _(getdents64), _(link), _(linkat), _(mkdir), _(mkdirat), _(mknod), _(mknodat),
	_(name_to_handle_at), _(open), _(openat), _(openat2), _(readlink), _(readlinkat), _(rename),
	_(renameat), _(renameat2), _(rmdir), _(symlink), _(symlinkat), _(truncate), _(unlink),
	_(unlinkat),
	/* The attributes of files and mounts */
	_(chmod), _(chown), _(fchmod), _(fchmodat), _(fchmodat2), _(fchown), _(fchownat),
	_(file_getattr), _(file_setattr), _(fstat), _(fstatfs), _(futimesat), _(lchown),
	_(listmount), _(lstat), _(newfstatat), _(stat), _(statfs), _(statmount), _(statx), _(umask),
	_(utime), _(utimensat), _(utimes),
	_(fgetxattr), _(flistxattr), _(fremovexattr), _(fsetxattr), _(getxattr), _(getxattrat),
	_(lgetxattr), _(listxattr), _(listxattrat), _(llistxattr), _(lremovexattr), _(lsetxattr),
	_(removexattr), _(removexattrat), _(setxattr), _(setxattrat),
	/* Waiting for events */
	_(epoll_create), _(epoll_create1), _(epoll_ctl), _(epoll_pwait), _(epoll_pwait2),
	_(epoll_wait), _(eventfd), _(eventfd2), _(inotify_add_watch), _(inotify_init),
	_(inotify_init1), _(inotify_rm_watch), _(io_cancel), _(io_destroy), _(io_getevents),
	_(io_pgetevents), _(io_setup), _(io_submit), _(poll), _(ppoll), _(pselect6), _(select),
	/* Memory */
	_(brk), _(get_mempolicy), _(madvise), _(map_shadow_stack), _(mbind), _(membarrier),
	_(memfd_create), _(mincore), _(mlock), _(mlock2), _(mlockall), _(mmap), _(mprotect),
	_(mremap), _(mseal), _(msync), _(munlock), _(munlockall), _(munmap),
	_(pkey_free), _(pkey_mprotect), _(remap_file_pages), _(set_mempolicy),
	_(set_mempolicy_home_node),
	/* Processes and threads */
	_(arch_prctl), _(execve), _(execveat), _(exit), _(exit_group), _(fork), _(futex),
	_(futex_requeue), _(futex_wait), _(futex_waitv), _(futex_wake), _(get_robust_list),
	_(getpgid), _(getpgrp), _(getpid), _(getppid), _(getsid), _(gettid), _(pidfd_open), _(prctl),
	_(process_mrelease), _(restart_syscall), _(rseq), _(rseq_slice_yield), _(set_robust_list),
	_(set_tid_address), _(setpgid), _(setsid), _(vfork), _(wait4), _(waitid),
	/* Scheduling and limits */
	_(getcpu), _(getpriority), _(getrlimit), _(getrusage), _(ioprio_get), _(ioprio_set),
	_(prlimit64), _(sched_get_priority_max), _(sched_get_priority_min), _(sched_getaffinity),
	_(sched_getattr), _(sched_getparam), _(sched_getscheduler), _(sched_rr_get_interval),
	_(sched_setaffinity), _(sched_setattr), _(sched_setparam), _(sched_setscheduler),
	_(sched_yield), _(setpriority), _(setrlimit),
	/* Credentials, which the capabilities guard */
	_(capget), _(capset), _(getegid), _(geteuid), _(getgid), _(getgroups), _(getresgid),
	_(getresuid), _(getuid), _(setfsgid), _(setfsuid), _(setgid), _(setgroups), _(setregid),
	_(setresgid), _(setresuid), _(setreuid), _(setuid),
	/* Signals */
	_(kill), _(pause), _(pidfd_send_signal), _(rt_sigaction), _(rt_sigpending),
	_(rt_sigprocmask), _(rt_sigqueueinfo), _(rt_sigreturn), _(rt_sigsuspend), _(rt_sigtimedwait),
	_(rt_tgsigqueueinfo), _(sigaltstack), _(signalfd), _(signalfd4), _(tgkill), _(tkill),
	/* Time; adjusting it takes a capability */
	_(adjtimex), _(alarm), _(clock_adjtime), _(clock_getres), _(clock_gettime),
	_(clock_nanosleep), _(getitimer), _(gettimeofday), _(nanosleep), _(setitimer), _(time),
	_(timer_create), _(timer_delete), _(timer_getoverrun), _(timer_gettime), _(timer_settime),
	_(timerfd_create), _(timerfd_gettime), _(timerfd_settime), _(times),
	/* Sockets, once they exist */
	_(accept), _(accept4), _(bind), _(connect), _(getpeername), _(getsockname), _(getsockopt),
	_(listen), _(recvfrom), _(recvmmsg), _(recvmsg), _(sendmmsg), _(sendmsg), _(sendto),
	_(setsockopt), _(shutdown),
	/* Queues, semaphores and shared memory */
	_(mq_getsetattr), _(mq_notify), _(mq_open), _(mq_timedreceive), _(mq_timedsend),
	_(mq_unlink), _(msgctl), _(msgget), _(msgrcv), _(msgsnd), _(semctl), _(semget), _(semop),
	_(semtimedop), _(shmat), _(shmctl), _(shmdt), _(shmget),
	/* Debugging the container's own processes */
	_(kcmp), _(pidfd_getfd), _(process_vm_readv), _(process_vm_writev), _(ptrace), _(uprobe),
	_(uretprobe),
	/* Giving up more */
	_(landlock_add_rule), _(landlock_create_ruleset), _(landlock_restrict_self), _(seccomp),
	/* Facts about the system */
	_(getrandom), _(lsm_get_self_attr), _(lsm_list_modules), _(sysinfo), _(uname),
};
#undef _
// clang-format on

#define NEW_NAMESPACES                                                                \
	(CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | \
	 CLONE_NEWUSER | CLONE_NEWUTS)
#define HARMLESS_TO_UNSHARE \
	(CLONE_FILES | CLONE_FS | CLONE_SIGHAND | CLONE_SYSVSEM | CLONE_THREAD | CLONE_VM)
#define HARMLESS_PERSONALITIES (PER_LINUX32 | UNAME26 | ADDR_NO_RANDOMIZE)
#define QUERY_PERSONALITY UINT32_MAX
#define CREATING_FLAGS (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))
#define NO_FLAGS (-1)
/* IPPROTO_SMC of Linux 6.11, a second way to the sockets of AF_SMC. */
#define SMC_OVER_IP 256

/* The calls that give a file its mode, and which argument is what. mkdir drops the set-id bits. */
static const struct {
	short call;
	short mode;
	short flags;
	bool creates;
} mode_setters[] = {
	{CALL_chmod, 1, NO_FLAGS},	   {CALL_fchmod, 1, NO_FLAGS},
	{CALL_fchmodat, 2, NO_FLAGS},	   {CALL_fchmodat2, 2, NO_FLAGS},
	{CALL_creat, 1, NO_FLAGS, true},   {CALL_mknod, 1, NO_FLAGS, true},
	{CALL_mknodat, 2, NO_FLAGS, true}, {CALL_open, 2, 1, true},
	{CALL_openat, 3, 2, true},
};

/* A ring can create a file, with a mode that no filter sees. */
static const short io_uring_calls[] = {CALL_io_uring_setup, CALL_io_uring_enter,
				       CALL_io_uring_register};

static const short audited_calls[] = {CALL_execve, CALL_execveat, CALL_connect};

struct allowlist {
	struct decisions graph;
	struct decision *allow;
	struct decision *deny;
	struct decision *unknown;
	struct decision *by_number[CALL_NUMBER_LIMIT];
};

static void set_call(struct allowlist *list, int call, struct decision *decision)
{
	if (call != NO_CALL)
		list->by_number[call] = decision;
}

/*
 * The kernel ignores the upper half of every argument that is tested here, or rejects a call that
 * sets it. So must the tests: otherwise one high bit would carry a denied value past them.
 */
static struct decision *if_equal(struct allowlist *list, int argument, uint32_t value,
				 struct decision *then, struct decision *otherwise)
{
	return decide_if(&list->graph, ARGUMENT_LOW_HALF(argument), BPF_JEQ, value, then,
			 otherwise);
}

static struct decision *if_any_bit(struct allowlist *list, int argument, uint32_t bits,
				   struct decision *then, struct decision *otherwise)
{
	return decide_if(&list->graph, ARGUMENT_LOW_HALF(argument), BPF_JSET, bits, then,
			 otherwise);
}

static void allow_by_argument(struct allowlist *list)
{
	struct decision *allow = list->allow, *deny = list->deny;

	set_call(list, CALL_clone, if_any_bit(list, 0, NEW_NAMESPACES, deny, allow));
	set_call(list, CALL_unshare, if_any_bit(list, 0, ~HARMLESS_TO_UNSHARE, deny, allow));
	/* Its flags are in memory, which a filter cannot read. libc falls back to clone. */
	set_call(list, CALL_clone3, list->unknown);
	/* As on a CPU without protection keys. A restore drops them, of which V8 dies. */
	set_call(list, CALL_pkey_alloc, decide_action(&list->graph, SECCOMP_RET_ERRNO | ENOSPC));

	set_call(list, CALL_ioctl,
		 if_equal(list, 1, TIOCSTI, deny, if_equal(list, 1, TIOCLINUX, deny, allow)));
	set_call(list, CALL_personality,
		 if_equal(list, 0, QUERY_PERSONALITY, allow,
			  if_any_bit(list, 0, ~HARMLESS_PERSONALITIES, deny, allow)));

	/* As from a kernel without auditing. After EPERM, useradd, su and PAM give up. */
	struct decision *no_audit =
		decide_action(&list->graph, SECCOMP_RET_ERRNO | EPROTONOSUPPORT);
	struct decision *netlink = if_equal(list, 2, NETLINK_ROUTE, allow,
					    if_equal(list, 2, NETLINK_AUDIT, no_audit, deny));
	struct decision *family = if_equal(list, 0, AF_NETLINK, netlink, deny);
	struct decision *internet = if_equal(list, 2, SMC_OVER_IP, deny, allow);
	family = if_equal(list, 0, AF_INET6, internet, family);
	family = if_equal(list, 0, AF_INET, internet, family);
	family = if_equal(list, 0, AF_UNIX, allow, family);
	set_call(list, CALL_socket, family);
	set_call(list, CALL_socketpair, family);
}

static int refuse_unknown_call(const char *name, struct error *err)
{
	const struct known_call *nearest = known_calls;

	for (const struct known_call *call = known_calls; call->name[0]; call++)
		if (text_distance(name, call->name) < text_distance(name, nearest->name))
			nearest = call;
	return refuse(err, "allowSyscalls: unknown system call \"%s\"; the nearest is \"%s\"", name,
		      nearest->name);
}

/* `on_change` is the verdict on a call that can be meant for a folder. */
static void forbid_modes(struct allowlist *list, unsigned modes, struct decision *on_change)
{
	for_each_in_array(setter, mode_setters) {
		struct decision *verdict =
			if_any_bit(list, setter->mode, modes,
				   setter->creates ? list->deny : on_change, list->allow);
		/* Unless a file is created, the mode is whatever the register held. */
		if (setter->flags != NO_FLAGS)
			verdict = if_any_bit(list, setter->flags, CREATING_FLAGS, verdict,
					     list->allow);
		set_call(list, setter->call, verdict);
	}
	set_call(list, CALL_openat2, list->unknown);

	if (list->by_number[CALL_io_uring_setup] == list->allow)
		warning("allowSyscalls: io_uring stays denied, since root could leave a set-id file on a volume with it; run as another user, or mount the volumes read-only");
	for_each_in_array(call, io_uring_calls)
		set_call(list, *call, list->deny);
}

static struct decision *decide_all(struct allowlist *list)
{
	struct decisions *graph = &list->graph;
	/* Never reported, so that a listener sees only this architecture's numbers. */
	struct decision *other_abi = decide_action(graph, SECCOMP_RET_ERRNO | EPERM);
	call_ranges ranges = {};

	for (uint32_t number = 0; number < CALL_NUMBER_LIMIT; number++)
		call_ranges_add(graph, &ranges, number, list->by_number[number] ?: list->unknown);
	call_ranges_add(graph, &ranges, CALL_NUMBER_LIMIT, list->unknown);
#ifdef __x86_64__
	call_ranges_add(graph, &ranges, X32_CALL_BASE, other_abi);
	call_ranges_add(graph, &ranges, 2 * X32_CALL_BASE, list->unknown);
#endif
	return decide_if(graph, CALL_FIELD(arch), BPF_JEQ, NATIVE_AUDIT_ARCH,
			 decide_by_number(graph, &ranges), other_abi);
}

int filter_from_allowlist(struct arena *arena, const struct allowlist_options *options,
			  struct syscall_filter *filter, struct error *err)
{
	struct allowlist list = {.graph = {arena}};
	struct decision *notify = decide_action(&list.graph, SECCOMP_RET_USER_NOTIF);
	bool has_listener = options->reports_denials || options->asks_chmod_helper;

	list.allow = decide_action(&list.graph, SECCOMP_RET_ALLOW);
	list.unknown = decide_action(&list.graph, SECCOMP_RET_ERRNO | ENOSYS);
	list.deny = options->reports_denials
			    ? notify
			    : decide_action(&list.graph, SECCOMP_RET_ERRNO | EPERM);

	for (const struct known_call *call = known_calls; call->name[0]; call++)
		set_call(&list, call->number, list.deny);
	for_each_in_array(call, allowed_calls)
		set_call(&list, *call, list.allow);
	allow_by_argument(&list);
	for (size_t i = 0; options->also_allowed && i < options->also_allowed->count; i++) {
		const char *name = options->also_allowed->items[i];
		const struct known_call *call = syscall_find(name);
		if (!call)
			return refuse_unknown_call(name, err);
		set_call(&list, call->number, list.allow);
	}

	/* These come last, so that no profile undoes them. */
	if (options->forbidden_modes)
		forbid_modes(&list, options->forbidden_modes,
			     options->asks_chmod_helper ? notify : list.deny);
	/* Once ours is closed, the workload could add a listener, and wave denied calls through. */
	if (has_listener)
		set_call(&list, CALL_seccomp,
			 if_any_bit(&list, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, list.deny,
				    list.allow));
	if (options->reports_activity)
		for_each_in_array(call, audited_calls)
			set_call(&list, *call, list.deny);

	*filter = (struct syscall_filter){.flags = has_listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER
								: 0};
	return decisions_assemble(&list.graph, decide_all(&list), filter, err);
}
