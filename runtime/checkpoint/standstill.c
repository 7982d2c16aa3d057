#include "runtime/checkpoint/standstill.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/checkpoint/process_status.h"
#include "runtime/checkpoint/waits.h"
#include "runtime/linux/cgroup/files.h"

#define REACH_WITHIN_MS 10000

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

static void release_all(const struct standstill *standstill)
{
	for_each(held, standstill->held)
		syscall(SYS_ptrace, PTRACE_DETACH, held->id, NULL, (long)held->signal);
	/* One that is stopped has to be back in its stop before CRIU comes. */
	for_each(held, standstill->held)
		read_call(standstill, held->id);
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

	release_all(&standstill);
	return result;
}
