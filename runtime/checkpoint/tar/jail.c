#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "runtime/checkpoint/tar/tar.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"

/*
 * Files by path or descriptor, and memory. Nothing that takes a pid or makes a process, and nothing
 * for sockets, mounts, file handles, ioctls, keys or System V.
 */
static const char allowed_calls[] =
	"read write pread64 writev lseek open openat openat2 creat close dup dup2 dup3 "
	"stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents64 "
	"readlink readlinkat getcwd chdir fchdir umask ftruncate fadvise64 mkdir mkdirat mknodat "
	"linkat symlinkat unlink unlinkat renameat utimensat chmod fchmod fchmodat fchmodat2 "
	"chown lchown fchown fchownat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr "
	"setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
	"brk mmap mremap mprotect munmap futex arch_prctl set_tid_address set_robust_list "
	"getrandom clock_gettime sysinfo getpid getuid geteuid getgid getegid execve exit exit_group "
	"rt_sigaction rt_sigprocmask rt_sigreturn restart_syscall";

/* The rest fail with ENOSYS, which makes libc try an older call. */
static int install_filter(struct arena *arena, struct error *err)
{
	struct decisions graph = {arena};
	struct decision *allow = decide_action(&graph, SECCOMP_RET_ALLOW);
	struct decision *deny = decide_action(&graph, SECCOMP_RET_ERRNO | ENOSYS);
	struct decision *decisions[CALL_NUMBER_LIMIT + 1] = {};
	char *names = arena_string(arena, allowed_calls);
	struct syscall_filter filter = {};
	call_ranges ranges = {};
	int listener;

	for (const char *name; (name = strsep(&names, " "));) {
		const struct known_call *call = syscall_find(name);
		if (call && call->number != NO_CALL)
			decisions[call->number] = allow;
	}
	/* Those after F_SETFL take locks, and have signals sent. */
	decisions[CALL_fcntl] = decide_if(
		&graph, ARGUMENT_LOW_HALF(1), BPF_JGT, F_SETFL,
		decide_if(&graph, ARGUMENT_LOW_HALF(1), BPF_JEQ, F_DUPFD_CLOEXEC, allow, deny),
		allow);
	for (uint32_t number = 0; number < COUNT_OF(decisions); number++)
		call_ranges_add(&graph, &ranges, number, decisions[number] ?: deny);
	struct decision *root = decide_if(&graph, CALL_FIELD(arch), BPF_JEQ, NATIVE_AUDIT_ARCH,
					  decide_by_number(&graph, &ranges), deny);
	return decisions_assemble(&graph, root, &filter, err)
		       ?: filter_install(&filter, &listener, err);
}

int tar_enter_jail(struct arena *arena, uint64_t capabilities, struct error *err)
{
	const struct process_plan root = {
		&(struct oci_process){},
		.capabilities = {capabilities, capabilities, .permitted = capabilities}};

	if (chroot(TAR_ROOT) < 0 || chdir("/") < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail(err, -errno, "enter its jail");
	if (credentials_take_ids(&root, true, err) < 0 ||
	    credentials_take_capabilities(&root, err) < 0)
		return err->code;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return install_filter(arena, err);
}
