#include "shim/task.h"

#include <fcntl.h>

#include "runtime/checkpoint/criu.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/lifecycle.h"
#include "shim/events.h"
#include "shim/service.h"
#include "shim/store.h"

struct task_list tasks;

struct task *task_new(struct arena *arena, const Wire__CreateRequest *request)
{
	const struct stream_names names = {{request->input, request->output, request->errors},
					   request->terminal};
	struct task *task = arena_new(arena, struct task);

	*task = (struct task){
		.arena = *arena,
		.id = request->id,
		.request = request,
		.follower = NO_FOLLOWER,
		.oom = NO_OOM_WATCH,
		.idle = NOT_IDLE,
		.warm.parent.fd = -1,
	};
	*arena = (struct arena){};
	rpc_queue_init(&task->turns);
	task->init = process_new(&(struct arena){}, task, "", &names);
	LIST_INSERT_HEAD(&tasks, task, entry);
	return task;
}

static void stop_watching(struct task *task)
{
	idle_stop(task);
	warm_stop(task);
	oom_stop(task);
	watch_for(&task->following, 0);
	follower_close(&task->follower);
}

static void task_free(struct task *task)
{
	struct arena arena = task->arena;

	LIST_REMOVE(task, entry);
	for (struct rpc *rpc; (rpc = rpc_unpark(&task->turns));)
		rpc_fail(rpc, WIRE__CODE__NOT_FOUND, "task %s does not exist", task->id);
	stop_watching(task);
	while (!LIST_EMPTY(&task->processes))
		process_free(LIST_FIRST(&task->processes));
	arena_release(&arena);
}

struct task *task_find(const char *id)
{
	struct task *task;

	LIST_FOREACH(task, &tasks, entry)
	if (text_is(task->id, id))
		return task;
	return NULL;
}

struct process *task_find_process(const struct task *task, const char *exec_id)
{
	struct process *process;

	LIST_FOREACH(process, &task->processes, entry)
	if (text_is(process->exec_id, exec_id))
		return process;
	return NULL;
}

int task_open(const struct task *task, struct arena *arena, enum container_lock lock,
	      struct container *container, struct error *err)
{
	if (!task->name)
		return fail_saying(err, -ESRCH, "container not running");
	return container_open(arena, DEFAULT_STATE_ROOT, task->name, lock, container, err);
}

static bool drop_if_abandoned(struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error ignored;

	if (task->job || !task->name || store_has_name(&arena, task->request->bundle) ||
	    task_open(task, &arena, UNLOCKED, &container, &ignored) != -ENOENT)
		return false;
	task_free(task);
	if (LIST_EMPTY(&tasks))
		daemon_shut_down();
	return true;
}

void tasks_drop_abandoned(void)
{
	for (struct task *task = LIST_FIRST(&tasks), *next; task; task = next) {
		next = LIST_NEXT(task, entry);
		drop_if_abandoned(task);
	}
}

int task_signal(const struct task *task, int signal, bool all, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	int result = task_open(task, &arena, UNLOCKED, &container, err);

	return result < 0 ? result : container_kill(&container, signal, all, err);
}

void task_refresh(struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error err;

	/* A dump or a restore passes through states that mean nothing. */
	if (task->init->phase != WIRE__PHASE__RUNNING || (task->job && task->job->uses_criu) ||
	    task_open(task, &arena, UNLOCKED, &container, &err) < 0)
		return;
	enum container_status status = container_status(&container);
	if (status != STATUS_RUNNING && status != STATUS_PAUSED)
		return;
	if (!container_is_hibernated(&container))
		task->init->pid = container.record.init.pid;
	idle_refresh(task, &container);
	bool is_paused = status == STATUS_PAUSED && !task->idle.is_dozing;
	if (is_paused != task->is_paused)
		events_publish_about(is_paused ? "paused" : "resumed",
				     is_paused ? "TaskPaused" : "TaskResumed", task->id);
	task->is_paused = is_paused;
}

void order_answer(const struct order *order, const struct outcome *outcome,
		  const ProtobufCMessage *response)
{
	/* Not by errno: containerd takes "not found" for "already gone", and hides the failure. */
	if (outcome->error.code && order->rpc)
		rpc_fail(order->rpc, WIRE__CODE__UNKNOWN, "%s", outcome->error.message);
	else if (order->rpc)
		rpc_reply(order->rpc, response);
}

/* It would stay "running" for ever. Once it has exited, the engine can start it again. */
static void give_up_waking(const struct task *task, struct error reason)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error err;

	if (task_open(task, &arena, UNLOCKED, &container, &err) < 0 ||
	    !container_is_hibernated(&container))
		return;
	criu_forget_log(&reason);
	warning("task %s cannot wake, and is ended: %s", task->id, reason.message);
	if (hibernation_give_up(&container, reason.message, &err) < 0)
		warning("task %s: %s", task->id, err.message);
}

void task_end_job(struct task *task, struct outcome *outcome)
{
	const struct task_job *job = task->job;

	task->job = NULL;
	if (outcome->error.code == RESTORE_HOPELESS)
		give_up_waking(task, outcome->error);
	if (job->done)
		job->done(&task->order, outcome);
	else
		order_answer(&task->order, outcome, NULL);
	if (task->is_deleted) {
		task_free(task);
		return;
	}
	if (drop_if_abandoned(task))
		return;
	if (job->uses_criu)
		task_refresh(task);
	for (struct rpc *rpc; !task->job && (rpc = rpc_unpark(&task->turns));)
		service_handle(rpc);
}

static void init_ended(struct task *task, int exit_status)
{
	struct error ignored;

	/* Without a PID namespace of its own, the kernel does not end the rest. */
	if (task->shares_pids)
		task_signal(task, SIGKILL, true, &ignored);
	oom_check(task);
	stop_watching(task);
	task_tell_of_end(task, exit_status);
	process_exited(task->init, exit_status);
}

static void follow(struct task *task, int result, const struct error *err)
{
	if (result < 0) {
		warning("task %s: %s", task->id, err->message);
		init_ended(task, KILLED_STATUS);
	} else if (task->follower.state == FOLLOWED_ENDED) {
		init_ended(task, task->follower.exit_status);
	} else {
		task->following.fd = task->follower.fd;
		watch_for(&task->following, POLLIN);
		task_refresh(task);
	}
}

static void follow_on(void *context)
{
	struct task *task = context;
	struct error err;

	follow(task, follower_advance(&task->follower, &err), &err);
}

/* The end of the first init may be a hibernation, which containerd must not take for an exit. */
static void first_init_gone(struct task *task, int exit_status)
{
	struct error err;
	int result =
		follower_begin(&task->follower, DEFAULT_STATE_ROOT, task->name, exit_status, &err);

	task->following = (struct watch){-1, follow_on, task};
	follow(task, result, &err);
}

void tasks_note_exit(pid_t pid, int exit_status)
{
	struct process *process;
	struct task *task;

	LIST_FOREACH(task, &tasks, entry)
	{
		LIST_FOREACH(process, &task->processes, entry)
		{
			if (process->pid != pid || process->pidfd < 0)
				continue;
			close_fd(&process->pidfd);
			if (process_is_init(process))
				first_init_gone(task, exit_status);
			else
				process_exited(process, exit_status);
			return;
		}
	}
}
