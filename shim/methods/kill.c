/* Kill. It is answered on the spot, unless the container has to be woken for the signal. */
#include "base/process.h"
#include "shim/service.h"

static void answer(struct rpc *rpc, int result, const struct error *err)
{
	if (result >= 0)
		rpc_reply(rpc, NULL);
	else if (result == -ESRCH)
		rpc_fail(rpc, WIRE__CODE__NOT_FOUND, "process already finished");
	else
		rpc_fail(rpc, WIRE__CODE__UNKNOWN, "%s", err->message);
}

static int wake_and_signal(struct work *work, struct error *err)
{
	const Wire__KillRequest *request = work->request;
	int result = task_signal(work->task, (int)request->signal, request->all, err);

	if (result >= 0 || result == -ESRCH || request->signal != SIGTERM ||
	    !work->task->idle.is_dozing)
		return result;
	/* It is reported as running, so it has to be possible to end it as usual. */
	warning("task %s cannot wake for SIGTERM, and is killed: %s", work->task->id, err->message);
	return task_signal(work->task, SIGKILL, false, err);
}

static void signalled(const struct order *order, struct outcome *outcome)
{
	answer(order->rpc, outcome->error.code, &outcome->error);
}

/* Once a container has hibernated, a signal takes its lock, and wakes it if need be. */
static bool has_ever_hibernated(const struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error ignored;

	return task_open(task, &arena, UNLOCKED, &container, &ignored) >= 0 &&
	       container.record.hibernation.image;
}

static void kill_container(const struct order *order, int signal, bool all)
{
	static const struct task_job job = {wake_and_signal, signalled, .uses_criu = true};
	struct task *task = order->task;
	struct error err;

	/* Waking it would only have it sit out the grace period, and be killed then. */
	if (signal == SIGTERM && !all && task->idle.is_dozing && task->idle.ignores_termination &&
	    !task->job)
		signal = SIGKILL;
	if (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT)
		idle_stay_awake(task);
	bool may_wait = signal != SIGKILL && signal != 0 &&
			((task->job && task->job->uses_criu) || has_ever_hibernated(task));
	if (!may_wait)
		answer(order->rpc, task_signal(task, signal, all, &err), &err);
	else if (task->job)
		rpc_park(order->rpc, &task->turns);
	else
		task_run(order, &job);
}

void serve_kill(const struct order *order)
{
	const Wire__KillRequest *request = order->request;
	struct process *process = order->process;
	int signal = (int)request->signal;
	struct error err;

	if (request->signal >= NSIG) {
		rpc_fail(order->rpc, WIRE__CODE__INVALID_ARGUMENT, "%u is no signal",
			 request->signal);
	} else if (process->has_exited) {
		answer(order->rpc, -ESRCH, NULL);
	} else if (process_is_init(process) && order->task->name) {
		kill_container(order, signal, request->all);
	} else if (process->pidfd >= 0) {
		int result = process_signal(process->pidfd, signal);
		if (result < 0)
			(void)fail(&err, result, "signal process %s", process->exec_id);
		answer(order->rpc, result, &err);
	} else if (process->is_starting || process->phase == WIRE__PHASE__CREATING) {
		rpc_park(order->rpc, &order->task->turns);
	} else {
		/* It was never started, so there is nothing that could have handled the signal. */
		if (signal != 0)
			process_exited(process, 128 + signal);
		rpc_reply(order->rpc, NULL);
	}
}
