#include "runtime/checkpoint/waits.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#ifdef __x86_64__

/* The kernel's own results: start again unless a handler runs; go on from a saved deadline. */
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516
#define CODE_SEGMENT_OF_64_BITS 0x33
#define LOWEST_ADDRESS 65536

static int futex_operation(const struct system_call *call)
{
	return (int)call->arguments[1] & FUTEX_CMD_MASK;
}

/*
 * A wait that was interrupted before goes on as restart_syscall, and has lost its number. It was
 * poll, nanosleep, clock_nanosleep or futex, and mostly its arguments fit only one of them.
 */
static long original_number(const struct system_call *call)
{
	const unsigned long *argument = call->arguments;
	int operation = futex_operation(call);

	if (call->number != SYS_restart_syscall)
		return call->number;
	if (argument[0] < LOWEST_ADDRESS)
		return (int)argument[1] == 0 && (argument[0] > 0 || argument[2] > INT_MAX)
			       ? SYS_clock_nanosleep
			       : -1;
	if (argument[1] == argument[0])
		return SYS_nanosleep;
	if (argument[1] < LOWEST_ADDRESS && operation != FUTEX_WAIT &&
	    operation != FUTEX_WAIT_BITSET)
		return SYS_poll;
	return -1;
}

bool wait_would_fail(const struct system_call *call)
{
	const unsigned long *argument = call->arguments;

	switch (original_number(call)) {
	case SYS_poll:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_semop:
		return true;
	/* Its timeout is a moment. Whoever uses the plain FUTEX_WAIT expects to be woken early. */
	case SYS_futex:
		return futex_operation(call) == FUTEX_WAIT_BITSET && argument[3] != 0;
	/* Any stop interrupts the rest. With a timeout, the program knows best how much is left. */
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return (int)argument[3] < 0;
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return argument[3] == 0;
	case SYS_rt_sigtimedwait:
		return argument[2] == 0;
	default:
		return false;
	}
}

void wait_make_restart(pid_t thread)
{
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, thread, NULL, &regs) < 0 || regs.cs != CODE_SEGMENT_OF_64_BITS)
		return;
	const struct system_call call = {
		(long)regs.orig_rax, {regs.rdi, regs.rsi, regs.rdx, regs.r10, regs.r8, regs.r9}};
	long number = original_number(&call), result = (long)regs.rax;
	if ((result != -ERESTART_RESTARTBLOCK && result != -EINTR) || !wait_would_fail(&call))
		return;
	/* The kernel has written there how much of the sleep is left. */
	if (number == SYS_nanosleep && regs.rsi && result != -EINTR)
		regs.rdi = regs.rsi;
	if (number == SYS_clock_nanosleep && regs.r10 && result != -EINTR)
		regs.rdx = regs.r10;
	regs.orig_rax = number;
	regs.rax = -ERESTARTNOHAND;
	ptrace(PTRACE_SETREGS, thread, NULL, &regs);
}

#else

/* On arm64, the kernel has wound the call back by the time that CRIU sees the thread. */
bool wait_would_fail(const struct system_call *call)
{
	(void)call;
	return false;
}

void wait_make_restart(pid_t thread)
{
	(void)thread;
}

#endif
