#include "shim/idle.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/number.h"
#include "runtime/lifecycle/lifecycle.h"
#include "shim/service.h"

/* Idle is under 1% of one CPU, over the whole period. */
#define IDLE_NS_IN_A_MS 10000
#define LOOKS_IN_A_PERIOD 8
#define SHORTEST_STEP_MS 100
#define LONGEST_PERIOD_MS (365ULL * 24 * 3600 * 1000)
#define MAX_DOUBLINGS 6
#define WAKE_AGAIN_MS 5000

int idle_read_period(const struct oci_config *config, const struct profile *profile,
		     uint64_t *period_ms, struct error *err)
{
	const char *text = string_map_get(&config->annotations, IDLE_ANNOTATION);

	*period_ms = 0;
	if (text && (parse_duration(text, period_ms) < 0 || *period_ms > LONGEST_PERIOD_MS))
		return refuse(err,
			      "annotation %s: \"%s\" is not a duration such as 60s, up to a year",
			      IDLE_ANNOTATION, text);
	if (*period_ms && profile->pause != PAUSE_HIBERNATE) {
		warning("%s has no effect: the profile %s does not hibernate", IDLE_ANNOTATION,
			profile->name);
		*period_ms = 0;
	}
	return 0;
}

static optional_u64 read_cpu_time(const struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct cgroup_stats stats = {};
	struct error ignored;

	if (task_open(task, &arena, UNLOCKED, &container, &ignored) >= 0)
		cgroup_read_stats(&arena, &container.record.cgroup, CGROUP_STATS_CPU, &stats);
	return stats.cpu.usage_ns;
}

static void look_again_soon(struct idle *idle)
{
	timer_set(&idle->timer,
		  MAX((int64_t)idle->period_ms / LOOKS_IN_A_PERIOD, SHORTEST_STEP_MS));
}

void idle_note_use(struct task *task)
{
	struct idle *idle = &task->idle;

	if (!idle->period_ms || idle->is_dozing || task->init->phase != WIRE__PHASE__RUNNING)
		return;
	idle->quiet_since = clock_now_ms();
	idle->cpu_ns = read_cpu_time(task).value;
	look_again_soon(idle);
}

void idle_note_awake(struct task *task)
{
	if (!task->idle.is_dozing)
		return;
	task->idle.is_dozing = false;
	timer_stop(&task->idle.timer);
	idle_note_use(task);
}

static int doze(struct work *work, struct error *err)
{
	struct container *container = &work->container;

	if (container_status(container) != STATUS_RUNNING)
		return 0;
	int result = sleeper_must_stay_awake(work->arena, &container->record.cgroup, err);
	if (result != 0)
		return MIN(result, 0);
	work->outcome.ignores_termination = sleeper_ignores(container->record.init.pid, SIGTERM);
	work->outcome.has_hibernated = true;
	return container_pause(container, PAUSE_BY_HIBERNATING, NULL, err);
}

static void dozed(const struct order *order, struct outcome *outcome)
{
	struct task *task = order->task;
	struct idle *idle = &task->idle;

	idle->failures = outcome->error.code ? MIN(idle->failures + 1, MAX_DOUBLINGS) : 0;
	idle->ignores_termination = outcome->ignores_termination;
	if (outcome->error.code)
		warning("task %s is idle, but stays awake: %s", task->id, outcome->error.message);
	if (!outcome->has_hibernated)
		idle_note_awake(task);
}

static void woken(const struct order *order, struct outcome *outcome)
{
	if (!outcome->error.code)
		return;
	warning("wake task %s: %s", order->task->id, outcome->error.message);
	/* The input still waits, and no more may come. */
	if (order->task->idle.is_dozing)
		timer_set(&order->task->idle.timer, WAKE_AGAIN_MS);
}

static bool has_running_exec(const struct task *task)
{
	const struct process *process;

	LIST_FOREACH(process, &task->processes, entry)
	if (!process_is_init(process) && process->phase == WIRE__PHASE__RUNNING)
		return true;
	return false;
}

static void look(struct task *task)
{
	static const struct task_job job = {doze, dozed, .locks = true, .uses_criu = true};
	struct idle *idle = &task->idle;
	optional_u64 cpu_ns = read_cpu_time(task);
	uint64_t period_ms = idle->period_ms << idle->failures;

	if (!cpu_ns.set) {
		warning("task %s never hibernates: its CPU time cannot be read", task->id);
		idle->period_ms = 0;
	} else if (cpu_ns.value - idle->cpu_ns > period_ms * IDLE_NS_IN_A_MS || task->is_paused ||
		   has_running_exec(task)) {
		idle_note_use(task);
	} else if (task->job || (uint64_t)(clock_now_ms() - idle->quiet_since) < period_ms) {
		look_again_soon(idle);
	} else {
		idle->is_dozing = true;
		idle->wants_to_wake = false;
		task_run(&(struct order){.task = task, .process = task->init}, &job);
	}
}

static void on_timer(void *context)
{
	static const struct task_job wake_job = {task_resume, woken, .locks = true,
						 .uses_criu = true};
	struct task *task = context;
	struct idle *idle = &task->idle;

	if (!idle->is_dozing) {
		look(task);
	} else if (idle->wants_to_wake && task->job) {
		timer_set(&idle->timer, SHORTEST_STEP_MS);
	} else if (idle->wants_to_wake) {
		task_run(&(struct order){.task = task, .process = task->init}, &wake_job);
	}
}

static void on_input(void *context)
{
	struct task *task = context;

	task->idle.quiet_since = clock_now_ms();
	task->idle.wants_to_wake = task->idle.is_dozing;
	if (task->idle.is_dozing)
		timer_set(&task->idle.timer, 0);
}

void idle_start(struct task *task)
{
	if (!task->idle.period_ms)
		return;
	task->idle.timer = (struct timer){on_timer, task};
	copier_observe(task->init->copiers[STDIN_FILENO], on_input, task);
	idle_note_use(task);
}

void idle_stay_awake(struct task *task)
{
	timer_stop(&task->idle.timer);
	task->idle.period_ms = 0;
}

void idle_stop(struct task *task)
{
	idle_stay_awake(task);
	task->idle.is_dozing = false;
}
