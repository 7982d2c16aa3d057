/*
 * The idle pause: a container that has used next to no CPU for a while dozes. It hibernates, while
 * containerd is told that it runs, and is woken by `exec`, by input and by a signal.
 */
#pragma once

#include "base/loop.h"
#include "runtime/linux/cgroup/cgroup.h"
#include "spec/profile.h"

#define IDLE_ANNOTATION "org.runcage.idle-pause"

struct idle {
	/* 0 for a container that never dozes. */
	uint64_t period_ms;
	struct timer timer;
	/* When the present quiet spell began, and the CPU time then. */
	int64_t quiet_since;
	uint64_t cpu_ns;
	/* How many dumps in a row have failed. Each doubles the wait for the next. */
	unsigned failures;
	/* From the start of the dump on. */
	bool is_dozing;
	/* Whether the init, when it was dumped, would have taken no notice of SIGTERM. */
	bool ignores_termination;
	bool wants_to_wake;
};

int idle_read_period(const struct oci_config *config, const struct profile *profile,
		     uint64_t *period_ms, struct error *err);

struct task;
void idle_start(struct task *task);
void idle_stop(struct task *task);

/* For a container that was asked to end: dozing would halt it in the middle of that. */
void idle_stay_awake(struct task *task);

/* Begins the quiet spell anew. */
void idle_note_use(struct task *task);
/* The container does not doze any more: it is awake, or has been paused on purpose. */
void idle_note_awake(struct task *task);

/*
 * Nothing would wake it for these: work that only waits for a CPU or a disk, and a socket that
 * others can send to, which is any of the network's or a Unix socket with a name. Returns 1 if it
 * has one of them, 0 if not, or a negative errno.
 */
int sleeper_must_stay_awake(struct arena *arena, const struct cgroup *cgroup, struct error *err);

/* Whether a signal would do nothing to this init of a PID namespace. In doubt, false. */
bool sleeper_ignores(pid_t init, int signal);
