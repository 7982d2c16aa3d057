/* Waits for CRIU as long as it gets somewhere: as long as it or a helper reads or writes. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/process_status.h"

#define CHECK_EVERY_MS 100
#define CHECKS_IN_A_SECOND (1000 / CHECK_EVERY_MS)
#define IDLE_SECONDS 10
#define IDLE_SECONDS_FOR_A_PEER 600
/* For one that is busy without end. */
#define LONGEST_SECONDS 3600
#define CLEAN_UP_MS 2000
#define DEATH_MS 10000

struct worker {
	pid_t pid;
	uint64_t bytes;
};

struct sample {
	struct arena arena;
	ARRAY(struct worker) workers;
};

static void sample_release(struct sample *sample)
{
	arena_release(&sample->arena);
	*sample = (struct sample){};
}

/* Of the main thread: the process's own figures take in those of each child that it reaps. */
static uint64_t bytes_moved(struct arena *arena, pid_t pid)
{
	char text[512];
	uint64_t sum = 0;

	read_value_at(AT_FDCWD, arena_printf(arena, "/proc/%d/task/%d/io", pid, pid), text,
		      sizeof(text));
	for (char *rest = text; (rest = strchr(rest, ' '));)
		sum += strtoull(rest, &rest, 10);
	return sum;
}

/* Replaces `last`. Starting one process after another, as a loop that waits does, is no progress.
 */
static bool has_progressed(const struct criu_call *call, struct sample *last)
{
	struct sample now = {};
	pid_list pids = {};
	bool progressed = false;

	if (call->cgroup)
		cgroup_processes(&now.arena, call->cgroup, &pids, &(struct error){});
	else
		process_list_tree(&now.arena, call->pid, &pids);
	for_each(pid, pids) {
		const struct worker worker = {*pid, bytes_moved(&now.arena, *pid)};
		*array_push(&now.arena, &now.workers) = worker;
		for_each(earlier, last->workers)
			progressed |= earlier->pid == worker.pid && earlier->bytes < worker.bytes;
	}
	sample_release(last);
	*last = now;
	return progressed;
}

/* Seconds are counted, not read from a clock, so that a host that stood still is forgiven. */
int criu_await(const struct criu_call *call, struct error *err)
{
	/* The end of the socket is no sign that CRIU has ended: what it restores has a copy. */
	struct pollfd watched[] = {{call->channel, POLLIN}, {call->pidfd, POLLIN}};
	__attribute__((cleanup(sample_release))) struct sample last = {};
	int patience = call->awaits_peer ? IDLE_SECONDS_FOR_A_PEER : IDLE_SECONDS, idle = 0;

	for (int second = 0; second < LONGEST_SECONDS; second++) {
		for (int i = 0; i < CHECKS_IN_A_SECOND; i++) {
			if (poll(watched, COUNT_OF(watched), CHECK_EVERY_MS) > 0)
				return watched[0].revents != 0;
			int result = call->check ? call->check(call->context, err) : 0;
			if (result < 0)
				return result;
		}
		idle = has_progressed(call, &last) ? 0 : idle + 1;
		if (idle == patience)
			return fail_saying(err, -ETIMEDOUT, "CRIU made no progress for %d s",
					   patience);
	}
	return fail_saying(err, -ETIMEDOUT, "CRIU had not finished after %d s", LONGEST_SECONDS);
}

void criu_await_end(const struct criu_call *call)
{
	struct criu_call silent = *call;

	silent.channel = -1;
	silent.check = NULL;
	if (criu_await(&silent, &(struct error){}) < 0)
		criu_stop(call);
}

/* An alarm ends the helpers, and makes a dump give up the call that it waits in. */
void criu_stop(const struct criu_call *call)
{
	kill(-call->pid, SIGALRM);
	wait_readable(call->pidfd, clock_now_ms() + CLEAN_UP_MS);
	kill(-call->pid, SIGKILL);
	wait_readable(call->pidfd, clock_now_ms() + DEATH_MS);
}
