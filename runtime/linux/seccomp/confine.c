/* For a process of runcage's that parses a workload's bytes: takes all that it does not need. */
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "runtime/linux/credentials.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"

static const struct permission common[] = {
	{SYS_ppoll},
	{SYS_recvfrom},
	{SYS_read},
	/* With MSG_FASTOPEN, a send could connect a socket to somewhere else. */
	{SYS_sendto, 3, MSG_FASTOPEN, 0},
	{SYS_sendmsg, 2, MSG_FASTOPEN, 0},
	{SYS_close},
	{SYS_brk},
	{SYS_mmap, 2, PROT_EXEC, 0},
	{SYS_munmap},
	{SYS_clock_gettime},
	{SYS_restart_syscall},
	{SYS_exit_group},
#ifdef SYS_poll
	{SYS_poll},
#endif
};

static struct decision *permit(struct decisions *graph, const struct permission *permissions,
			       size_t count, struct decision *rest)
{
	struct decision *allow = decide_action(graph, SECCOMP_RET_ALLOW);

	while (count-- > 0) {
		const struct permission *one = &permissions[count];
		struct operand argument = {ARGUMENT_LOW_HALF(one->argument).offset, one->mask};
		struct decision *then =
			one->mask ? decide_if(graph, argument, BPF_JEQ, one->value, allow, rest)
				  : allow;
		rest = decide_if(graph, CALL_FIELD(nr), BPF_JEQ, one->call, then, rest);
	}
	return rest;
}

static int install(struct decisions *graph, struct decision *first, struct error *err)
{
	struct syscall_filter filter = {};

	first = decide_if(graph, CALL_FIELD(arch), BPF_JEQ, NATIVE_AUDIT_ARCH, first,
			  decide_action(graph, SECCOMP_RET_KILL_PROCESS));
	return decisions_assemble(graph, first, &filter, err)
		       ?: filter_install(&filter, &(int){-1}, err);
}

int confine_to_receiving(int socket, struct error *err)
{
	auto_arena struct arena arena = {};
	struct decisions graph = {&arena};
	struct decision *allow = decide_action(&graph, SECCOMP_RET_ALLOW);
	struct decision *send = decide_if(&graph, ARGUMENT_LOW_HALF(0), BPF_JEQ, socket,
					  decide_action(&graph, SECCOMP_RET_ERRNO | EPERM), allow);
	struct decision *rest =
		decide_if(&graph, CALL_FIELD(nr), BPF_JEQ, SYS_sendmsg, send, allow);

	return install(&graph, decide_if(&graph, CALL_FIELD(nr), BPF_JEQ, SYS_sendto, send, rest),
		       err);
}

int confine_calls(const struct permission *permissions, size_t count, struct error *err)
{
	auto_arena struct arena arena = {};
	struct decisions graph = {&arena};
	struct decision *first = decide_action(&graph, SECCOMP_RET_ERRNO | EPERM);

	/* Its flags are out of a filter's reach. With this answer, libc uses clone(). */
	first = decide_if(&graph, CALL_FIELD(nr), BPF_JEQ, SYS_clone3,
			  decide_action(&graph, SECCOMP_RET_ERRNO | ENOSYS), first);
	first = permit(&graph, common, COUNT_OF(common), permit(&graph, permissions, count, first));
	return install(&graph, first, err);
}

int confine(const struct permission *permissions, size_t count, struct error *err)
{
	return privileges_drop(err) ?: confine_calls(permissions, count, err);
}
