#include "runtime/monitor/egress/confine.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arena.h"
#include "runtime/linux/privilege.h"
#include "runtime/linux/seccomp/calls.h"

#define BOTH (ROLE_RELAY | ROLE_DIALER)

/* Allows a call if `arguments[argument] & mask` is `value`. */
static const struct permission {
	unsigned roles;
	uint32_t call;
	uint32_t argument, mask, value;
} permissions[] = {
	{BOTH, SYS_ppoll},
	{ROLE_RELAY, SYS_splice},
	{BOTH, SYS_recvfrom},
	{BOTH, SYS_read},
	/* With MSG_FASTOPEN, a send could connect the dialer's socket to somewhere else. */
	{BOTH, SYS_sendto, 3, MSG_FASTOPEN, 0},
	{BOTH, SYS_sendmsg, 2, MSG_FASTOPEN, 0},
	{BOTH, SYS_recvmsg},
	{BOTH, SYS_close},
	{BOTH, SYS_socket, 0, ~0U, AF_INET},
	{BOTH, SYS_setsockopt, 1, ~0U, SOL_SOCKET},
	{BOTH, SYS_setsockopt, 1, ~0U, IPPROTO_TCP},
	{ROLE_RELAY, SYS_bind},
	{ROLE_RELAY, SYS_listen},
	{ROLE_RELAY, SYS_accept4},
	{ROLE_RELAY, SYS_shutdown},
	{ROLE_RELAY, SYS_pipe2},
	{ROLE_DIALER, SYS_socket, 0, ~0U, AF_INET6},
	{ROLE_DIALER, SYS_connect},
	{ROLE_DIALER, SYS_getsockopt},
	{ROLE_DIALER, SYS_getsockname},
	{ROLE_DIALER, SYS_writev},
	{ROLE_DIALER, SYS_getrandom},
	{BOTH, SYS_fcntl},
	{BOTH, SYS_brk},
	{BOTH, SYS_mmap, 2, PROT_EXEC, 0},
	{BOTH, SYS_munmap},
	{BOTH, SYS_clock_gettime},
	{BOTH, SYS_restart_syscall},
	{BOTH, SYS_exit_group},
#ifdef SYS_poll
	{BOTH, SYS_poll},
#endif
};

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS_EQUAL(value, skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define STEPS_PER_PERMISSION 6

static int install_filter(enum egress_role role)
{
	struct sock_filter code[COUNT_OF(permissions) * STEPS_PER_PERMISSION + 4] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_AUDIT_ARCH, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = {.len = 3, .filter = code};

	for_each_in_array(permission, permissions) {
		if (!(permission->roles & role))
			continue;
		const struct sock_filter steps[STEPS_PER_PERMISSION] = {
			LOAD(nr),
			UNLESS_EQUAL(permission->call, 4),
			LOAD(args[permission->argument]),
			BPF_STMT(BPF_ALU | BPF_AND | BPF_K, permission->mask),
			UNLESS_EQUAL(permission->value, 1),
			RETURN(SECCOMP_RET_ALLOW),
		};
		for_each_in_array(step, steps)
			code[program.len++] = *step;
	}
	code[program.len++] = (struct sock_filter)RETURN(SECCOMP_RET_ERRNO | EPERM);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int confine(enum egress_role role, struct error *err)
{
	/* An ordinary user cannot, and has no need to. */
	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
		capability++;
	if (privileges_drop(err) < 0)
		return err->code;
	if (install_filter(role) < 0)
		return fail(err, -errno, "install the system call filter");
	return 0;
}
