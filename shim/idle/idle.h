/*
 * The idle pause: a container that has used next to no CPU for a while dozes. It hibernates, while
 * containerd is told that it runs, and is woken by a connection, `exec`, input and a signal.
 */
#pragma once

#include "runtime/state/container.h"
#include "shim/idle/sentry.h"

#define IDLE_ANNOTATION "org.runcage.idle-pause"

/* Why a container does not doze. A file in its state says so, in one word, for the metrics. */
enum awake_reason {
	AWAKE_FOR_NOTHING,
	AWAKE_FOR_WORK,
	/* Input, a request, a probe that has failed, or a connection that was refused. */
	AWAKE_FOR_USE,
	AWAKE_FOR_EXEC,
	AWAKE_FOR_CONNECTION,
	/* One that others can send to, and that would not wake it. */
	AWAKE_FOR_SOCKET,
	AWAKE_FOR_FAILURE,
};

/* What a look at a quiet container's processes has found. */
struct survey {
	enum awake_reason reason;
	struct ports ports;
	bool has_network;
	struct process_identity init;
};

struct idle {
	/* 0 for a container that never dozes. */
	uint64_t period_ms;
	struct timer timer;
	/* When the present quiet spell began, and the CPU time then. */
	int64_t quiet_since;
	uint64_t cpu_ns;
	/* Whether the spell has had its first survey, and so has a sentry if it needs one. */
	bool is_surveyed;
	struct sentry sentry;
	enum awake_reason reason;
	/* How many dumps in a row have failed. Each doubles the wait for the next. */
	unsigned failures;
	/* From the start of the dump on. */
	bool is_dozing;
	/* Whether the init, when it was dumped, would have taken no notice of SIGTERM. */
	bool ignores_termination;
	bool wants_to_wake;
	/* While it dozes: readable when a connection waits. */
	struct watch queue;
};

// clang-format off
#define NOT_IDLE {.sentry.link.fd = -1, .queue.fd = -1}
// clang-format on

int idle_read_period(const struct oci_config *config, const struct profile *profile,
		     uint64_t *period_ms, struct error *err);

struct task;
void idle_start(struct task *task);
void idle_stop(struct task *task);

/* For a container that was asked to end: dozing would halt it in the middle of that. */
void idle_stay_awake(struct task *task);

/* Begins the quiet spell anew. */
void idle_note_use(struct task *task, enum awake_reason reason);
/* Catches up with the record: others can wake it, pause it on purpose, or kill its keeper. */
void idle_refresh(struct task *task, const struct container *container);

int sleeper_survey(const struct container *container, struct survey *survey, struct error *err);

/* Whether a signal would do nothing to this init of a PID namespace. In doubt, false. */
bool sleeper_ignores(pid_t init, int signal);

/* Returns a descriptor for `queue`, or a negative errno. */
int queue_watch(const struct container *container);
/* Needs the exclusive lock. False, with nothing accepted, unless only probes wait. */
bool queue_answer_probes(const struct container *container, const struct sentry *sentry);
