/* Freezes a container where CRIU can take it, and from where it goes on unharmed. */
#include <limits.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/linux/cgroup/files.h"

#define REACH_WITHIN_MS 10000

/*
 * A dump takes each thread out of the system call that it waits in. CRIU starts most calls again,
 * but makes a few fail with EINTR, and a program that handles no signal does not expect that.
 */
struct system_call {
	long number;
	unsigned long arguments[6];
};

#ifdef __x86_64__

/* The kernel's own results: start again unless a handler runs; go on from a saved deadline. */
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516
#define CODE_SEGMENT_OF_64_BITS 0x33
#define LOWEST_ADDRESS 65536

/*
 * A wait that was interrupted before goes on as restart_syscall, and has lost its number. It was
 * poll, nanosleep, clock_nanosleep or futex, and mostly its arguments fit only one of them.
 */
static long original_number(const struct system_call *call)
{
	const unsigned long *argument = call->arguments;
	int operation = (int)argument[1] & FUTEX_CMD_MASK;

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

/* Whether this is such a call, and can be started again. */
static bool wait_would_fail(const struct system_call *call)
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
		return ((int)argument[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && argument[3] != 0;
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

/* For a thread that is traced and stopped: if it is in such a call, it starts again. */
static void wait_make_restart(pid_t thread)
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
static bool wait_would_fail(const struct system_call *call)
{
	(void)call;
	return false;
}

static void wait_make_restart(pid_t thread)
{
	(void)thread;
}

#endif

/* A thread that is stopped by ptrace, and so stays out of its wait while others run. */
struct held_thread {
	pid_t id;
	/* One that it was about to get. */
	int signal;
};

struct standstill {
	struct arena *arena;
	const struct cgroup *cgroup;
	int64_t deadline;
	ARRAY(struct held_thread) held;
};

/* Waits until the thread is off the CPU. The number is -1 outside a call. */
static struct system_call read_call(const struct standstill *standstill, pid_t thread)
{
	const char *path = arena_printf(standstill->arena, "/proc/%d/syscall", thread);
	struct system_call call = {-1};
	char text[256], *rest = text;

	for (unsigned attempt = 0;; cgroup_back_off(attempt++)) {
		if (read_value_at(AT_FDCWD, path, text, sizeof(text)) < 0 ||
		    clock_timeout(standstill->deadline) == 0)
			return call;
		if (!text_is(text, "running"))
			break;
	}
	call.number = strtol(rest, &rest, 10);
	for_each_in_array(argument, call.arguments)
		*argument = strtoul(rest, &rest, 16);
	return call;
}

/* A parent in vfork() waits for its child, and CRIU would wait for the parent. */
static bool is_in_vfork(pid_t thread, long number)
{
	auto_buffer struct buffer status = {};
	bool makes_a_task = number == SYS_clone || number == SYS_clone3;

#ifdef SYS_vfork
	makes_a_task |= number == SYS_vfork;
#endif
	return makes_a_task && process_status_read(thread, &status) == 0 &&
	       strstr(buffer_text(&status), "\nState:\tD");
}

static bool is_held(const struct standstill *standstill, pid_t thread)
{
	for_each(held, standstill->held)
		if (held->id == thread)
			return true;
	return false;
}

/* Lists the threads whose wait would fail. */
static int survey(const struct standstill *standstill, pid_list *waiting, bool *in_vfork,
		  struct error *err)
{
	pid_list processes, threads = {};

	if (cgroup_processes(standstill->arena, standstill->cgroup, &processes, err) < 0)
		return err->code;
	for_each(pid, processes)
		process_list_threads(standstill->arena, *pid, &threads);
	for_each(thread, threads) {
		const struct system_call call = read_call(standstill, *thread);
		if (wait_would_fail(&call) && !is_held(standstill, *thread))
			*array_push(standstill->arena, waiting) = *thread;
		*in_vfork |= is_in_vfork(*thread, call.number);
	}
	return 0;
}

static int hold(struct standstill *standstill, pid_t thread, struct error *err)
{
	struct held_thread *held = array_push(standstill->arena, &standstill->held);
	int status = 0;

	*held = (struct held_thread){thread};
	/* It has ended, or has a tracer, which CRIU will report. */
	if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) < 0)
		return 0;
	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	for (unsigned attempt = 0; waitpid(thread, &status, __WALL | WNOHANG) == 0; attempt++) {
		if (clock_timeout(standstill->deadline) == 0)
			return fail_saying(err, -ETIMEDOUT, "thread %d does not stop", thread);
		cgroup_back_off(attempt);
	}
	if (WIFSTOPPED(status) && status >> 16 != PTRACE_EVENT_STOP)
		held->signal = WSTOPSIG(status);
	wait_make_restart(thread);
	return 0;
}

/* Whenever it has to run for a moment more, it may start new waits, and so is looked at again. */
static int freeze_and_hold(struct standstill *standstill, struct error *err)
{
	const struct cgroup *cgroup = standstill->cgroup;

	for (unsigned round = 0; clock_timeout(standstill->deadline) > 0; round++) {
		pid_list waiting = {};
		bool in_vfork = false;

		if (cgroup_freeze_for_tracer(cgroup, err) < 0 ||
		    survey(standstill, &waiting, &in_vfork, err) < 0)
			return err->code;
		/* Without v2, a thread can be stopped only while it is thawed. */
		bool is_thawed = waiting.count > 0 && !cgroup_find_v2(cgroup);
		if (is_thawed && cgroup_freeze(cgroup, false, err) < 0)
			return err->code;
		for_each(thread, waiting)
			if (hold(standstill, *thread, err) < 0)
				return err->code;
		if (!is_thawed && !in_vfork)
			return 0;
		if (cgroup_freeze(cgroup, false, err) < 0)
			return err->code;
		cgroup_back_off(round);
	}
	return fail_saying(err, -ETIMEDOUT, "a process keeps waiting in vfork() for its child");
}

int standstill_reach(struct arena *arena, const struct cgroup *cgroup, struct error *err)
{
	struct standstill standstill = {arena, cgroup, clock_now_ms() + REACH_WITHIN_MS};
	int result = freeze_and_hold(&standstill, err);

	for_each(held, standstill.held)
		syscall(SYS_ptrace, PTRACE_DETACH, held->id, NULL, (long)held->signal);
	/* One that is stopped has to be back in its stop before CRIU comes. */
	for_each(held, standstill.held)
		read_call(&standstill, held->id);
	return result;
}
