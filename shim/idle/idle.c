#include "shim/idle/idle.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "runtime/checkpoint/dump.h"
#include "runtime/lifecycle/lifecycle.h"
#include "shim/service.h"

/* Idle is under 1% of one CPU, over the whole period. */
#define IDLE_NS_IN_A_MS 10000
#define LOOKS_IN_A_PERIOD 8
#define SHORTEST_STEP_MS 100
#define LONGEST_PERIOD_MS (365ULL * 24 * 3600 * 1000)
#define MAX_DOUBLINGS 6
#define WAIT_FOR_JOB_MS 10
#define WAKE_AGAIN_MS 5000
#define REASON_FILE "awake"

int idle_read_period(const struct oci_config *config, const struct profile *profile,
		     uint64_t *period_ms, struct error *err)
{
	auto_arena struct arena arena = {};
	const string_map *annotations = &config->annotations;
	const char *name = string_map_get(annotations, "io.kubernetes.cri.container-name");
	const char *text =
		string_map_get(annotations, arena_printf(&arena, IDLE_ANNOTATION ".%s", name ?: ""))
			?: string_map_get(annotations, IDLE_ANNOTATION);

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

static void note_reason(struct task *task, enum awake_reason reason)
{
	static const char *const words[] = {NULL,	  "busy",   "used",  "exec",
					    "connection", "socket", "failed"};
	auto_arena struct arena arena = {};
	const char *path = arena_printf(&arena, DEFAULT_STATE_ROOT "/%s/" REASON_FILE, task->name);

	if (reason == task->idle.reason)
		return;
	task->idle.reason = reason;
	if (reason)
		replace_file_at(AT_FDCWD, path, words[reason], strlen(words[reason]), 0644);
	else
		unlink(path);
}

void idle_note_use(struct task *task, enum awake_reason reason)
{
	struct idle *idle = &task->idle;

	if (!idle->period_ms || idle->is_dozing || task->init->phase != WIRE__PHASE__RUNNING)
		return;
	note_reason(task, reason);
	sentry_dismiss(&idle->sentry);
	idle->is_surveyed = false;
	idle->quiet_since = clock_now_ms();
	idle->cpu_ns = read_cpu_time(task).value;
	look_again_soon(idle);
}

static void stop_dozing(struct task *task, enum awake_reason reason)
{
	struct idle *idle = &task->idle;

	idle->is_dozing = false;
	timer_stop(&idle->timer);
	watch_close(&idle->queue);
	sentry_dismiss(&idle->sentry);
	idle_note_use(task, reason);
}

static int wake(struct work *work, struct error *err)
{
	const struct idle *idle = &work->task->idle;
	struct container *container = &work->container;

	if (!container_dozes(container) ||
	    (!idle->wants_to_wake && queue_answer_probes(container, &idle->sentry)))
		return 0;
	return container_resume(container, NULL, err);
}

static void woken(const struct order *order, struct outcome *outcome)
{
	struct idle *idle = &order->task->idle;

	if (!outcome->error.code) {
		watch_for(&idle->queue, POLLIN);
		return;
	}
	warning("wake task %s: %s", order->task->id, outcome->error.message);
	/* What wants it still waits, and no more may come. */
	idle->wants_to_wake = true;
	if (idle->is_dozing)
		timer_set(&idle->timer, WAKE_AGAIN_MS);
}

static void wake_soon(struct task *task)
{
	task->idle.wants_to_wake = true;
	timer_set(&task->idle.timer, 0);
}

/* Until `woken`, the worker attends to the queue. */
static void on_connection(void *context)
{
	struct task *task = context;

	watch_for(&task->idle.queue, 0);
	timer_set(&task->idle.timer, 0);
}

void idle_refresh(struct task *task, const struct container *container)
{
	const struct hibernation *hibernation = &container->record.hibernation;
	struct idle *idle = &task->idle;

	if (!idle->is_dozing)
		return;
	if (!container_dozes(container)) {
		stop_dozing(task, AWAKE_FOR_USE);
		return;
	}
	if (hibernation->listeners.count == 0 || idle->wants_to_wake)
		return;
	auto_close int holder = process_open(&hibernation->holder);
	if (idle->queue.fd < 0) {
		idle->queue.fd = queue_watch(container);
		watch_for(&idle->queue, POLLIN);
	}
	/* Nothing else would open its ports again. */
	if (holder < 0 || idle->queue.fd < 0)
		wake_soon(task);
}

/* The last survey of a spell goes on to the dump, unless the sentry has watched other ports. */
static int survey_and_doze(struct work *work, struct error *err)
{
	const struct idle *idle = &work->task->idle;
	struct container *container = &work->container;
	struct survey *survey = &work->outcome.survey;

	if (container_status(container) != STATUS_RUNNING) {
		survey->reason = AWAKE_FOR_USE;
		return 0;
	}
	if (sleeper_survey(container, survey, err) < 0)
		return err->code;
	if (!idle->is_dozing || survey->reason ||
	    memcmp(&survey->ports, &idle->sentry.ports, sizeof(survey->ports)) != 0)
		return 0;
	work->outcome.ignores_termination = sleeper_ignores(container->record.init.pid, SIGTERM);
	int result = container_pause(container, PAUSE_BY_DOZING, NULL, err);
	work->outcome.has_hibernated = result == 0;
	if (result != DUMP_IS_CONNECTED)
		return result;
	survey->reason = AWAKE_FOR_CONNECTION;
	return 0;
}

static void surveyed(const struct order *order, struct outcome *outcome)
{
	const struct survey *survey = &outcome->survey;
	struct task *task = order->task;
	struct idle *idle = &task->idle;
	struct error *err = &outcome->error;

	if (outcome->has_hibernated) {
		idle->failures = 0;
		idle->ignores_termination = outcome->ignores_termination;
		note_reason(task, AWAKE_FOR_NOTHING);
		return;
	}
	if (idle->is_dozing)
		stop_dozing(task, idle->reason);
	if (!idle->period_ms)
		return;
	if (!err->code && !survey->reason && (survey->ports.count > 0 || survey->has_network)) {
		sentry_start(&idle->sentry, &survey->init, &survey->ports, err);
		idle->quiet_since = clock_now_ms();
	}
	if (err->code) {
		warning("task %s is idle, but stays awake: %s", task->id, err->message);
		idle->failures = MIN(idle->failures + 1, MAX_DOUBLINGS);
	}
	if (err->code || survey->reason)
		idle_note_use(task, err->code ? AWAKE_FOR_FAILURE : survey->reason);
	else
		idle->is_surveyed = true;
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
	static const struct task_job survey = {survey_and_doze, surveyed, .locks = true};
	static const struct task_job doze = {survey_and_doze, surveyed, .locks = true,
					     .uses_criu = true};
	const struct order order = {.task = task, .process = task->init};
	struct idle *idle = &task->idle;
	optional_u64 cpu_ns = read_cpu_time(task);
	uint64_t period_ms = idle->period_ms << idle->failures;

	if (!cpu_ns.set) {
		warning("task %s never hibernates: its CPU time cannot be read", task->id);
		note_reason(task, AWAKE_FOR_FAILURE);
		idle_stay_awake(task);
	} else if (cpu_ns.value - idle->cpu_ns > period_ms * IDLE_NS_IN_A_MS) {
		idle_note_use(task, AWAKE_FOR_WORK);
	} else if (task->is_paused || has_running_exec(task)) {
		idle_note_use(task, task->is_paused ? AWAKE_FOR_NOTHING : AWAKE_FOR_EXEC);
	} else if (!task->job && !idle->is_surveyed) {
		look_again_soon(idle);
		task_run(&order, &survey);
	} else if (task->job || (uint64_t)(clock_now_ms() - idle->quiet_since) < period_ms) {
		look_again_soon(idle);
	} else {
		idle->is_dozing = true;
		idle->wants_to_wake = false;
		task_run(&order, &doze);
	}
}

/* While it dozes, the timer is set only for a connection or a wake. */
static void on_timer(void *context)
{
	static const struct task_job job = {wake, woken, .locks = true, .uses_criu = true};
	struct task *task = context;

	if (!task->idle.is_dozing)
		look(task);
	else if (task->job)
		timer_set(&task->idle.timer, WAIT_FOR_JOB_MS);
	else
		task_run(&(struct order){.task = task, .process = task->init}, &job);
}

static void on_input(void *context)
{
	struct task *task = context;

	task->idle.quiet_since = clock_now_ms();
	if (task->idle.is_dozing)
		wake_soon(task);
	else
		note_reason(task, AWAKE_FOR_USE);
}

static void on_traffic(void *context)
{
	struct task *task = context;

	sentry_dismiss(&task->idle.sentry);
	if (task->idle.is_dozing)
		wake_soon(task);
	else
		idle_note_use(task, AWAKE_FOR_USE);
}

void idle_start(struct task *task)
{
	struct idle *idle = &task->idle;

	if (!idle->period_ms)
		return;
	idle->timer = (struct timer){on_timer, task};
	idle->queue = (struct watch){-1, on_connection, task};
	idle->sentry.link = (struct watch){-1, on_traffic, task};
	copier_observe(task->init->copiers[STDIN_FILENO], on_input, task);
	idle_note_use(task, AWAKE_FOR_NOTHING);
}

void idle_stay_awake(struct task *task)
{
	task->idle.period_ms = 0;
	if (!task->idle.is_dozing)
		stop_dozing(task, AWAKE_FOR_NOTHING);
}

void idle_stop(struct task *task)
{
	task->idle.period_ms = 0;
	stop_dozing(task, AWAKE_FOR_NOTHING);
}
