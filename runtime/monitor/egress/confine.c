#include "runtime/monitor/egress/confine.h"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "runtime/linux/privilege.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"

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

static int install_filter(enum egress_role role, struct error *err)
{
	auto_arena struct arena arena = {};
	struct decisions graph = {&arena};
	struct decision *allow = decide_action(&graph, SECCOMP_RET_ALLOW);
	struct decision *rest = decide_action(&graph, SECCOMP_RET_ERRNO | EPERM);
	struct syscall_filter filter = {};

	for (size_t i = COUNT_OF(permissions); i-- > 0;) {
		const struct permission *permission = &permissions[i];
		struct operand argument = {ARGUMENT_LOW_HALF(permission->argument).offset,
					   permission->mask};

		if (permission->roles & role)
			rest = decide_if(&graph, CALL_FIELD(nr), BPF_JEQ, permission->call,
					 decide_if(&graph, argument, BPF_JEQ, permission->value,
						   allow, rest),
					 rest);
	}
	rest = decide_if(&graph, CALL_FIELD(arch), BPF_JEQ, NATIVE_AUDIT_ARCH, rest,
			 decide_action(&graph, SECCOMP_RET_KILL_PROCESS));
	return decisions_assemble(&graph, rest, &filter, err)
		       ?: filter_install(&filter, &(int){-1}, err);
}

int confine(enum egress_role role, struct error *err)
{
	/* An ordinary user cannot, and has no need to. */
	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
		capability++;
	return privileges_drop(err) ?: install_filter(role, err);
}
