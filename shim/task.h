/* A task: one container of this shim, its processes, and the one job that it has at a time. */
#pragma once

#include "runtime/linux/cgroup/stats.h"
#include "runtime/state/follow.h"
#include "runtime/state/limit_watch.h"
#include "shim/idle/idle.h"
#include "shim/process.h"
#include "shim/warm/warm.h"

/* What is asked, and of whom. */
struct order {
	/* NULL for what the shim does of its own accord. */
	struct rpc *rpc;
	const void *request;
	struct task *task;
	struct process *process;
};

/* All that a worker hands back. Its children become the shim's when it exits. */
struct outcome {
	/* Its code is 0 after a success. */
	struct error error;
	/* Of a launch. Whoever gets the outcome takes what it needs; the rest is closed. */
	pid_t pid;
	struct handles handles;
	/* Of a container's launch. */
	bool has_second_name;
	bool shares_pids;
	uint64_t idle_ms;
	bool has_warm_key;
	/* Of a look for the file that says so. */
	bool is_warm;
	/* Of an idle pause. */
	struct survey survey;
	bool has_hibernated;
	bool ignores_termination;
};

/* What a job has at hand in its worker, which has a copy of the shim's memory. */
struct work {
	const void *request;
	const struct task *task;
	const struct process *process;
	struct arena *arena;
	/* Closed when the job returns. */
	struct container container;
	struct outcome outcome;
};

struct task_job {
	/* In a worker, which has of the shim's descriptors only the logger's and the sentry's. */
	int (*work)(struct work *work, struct error *err);
	/* In the shim. It answers the call; with none here, the answer is empty. */
	void (*done)(const struct order *order, struct outcome *outcome);
	/* Whether `work` finds the container open, with its exclusive lock. */
	bool locks;
	/* Whether CRIU may have the container in hand meanwhile. */
	bool uses_criu;
	/* Whether it adds a process, and with that descriptors, to the shim. */
	bool launches;
};

struct task {
	struct arena arena;
	LIST_ENTRY(task) entry;
	const char *id;
	/* Its id in the state root (see store.h), or NULL while it is not there. */
	const char *name;
	const Wire__CreateRequest *request;
	struct process *init;
	LIST_HEAD(, process) processes;
	bool shares_pids;
	/* As containerd was last told. */
	bool is_paused;
	bool is_deleted;

	/* NULL when there is none. */
	const struct task_job *job;
	struct order order;
	pid_t worker;
	struct watch report;
	struct rpc_queue turns;

	/* Once the first init has gone into hibernation. `following` borrows its descriptor. */
	struct follower follower;
	struct watch following;
	/* `oom_watch` borrows the descriptor of `oom`. */
	struct cgroup_oom_watch oom;
	struct watch oom_watch;
	struct limit_watch limits;
	struct idle idle;
	struct warm warm;
};

extern LIST_HEAD(task_list, task) tasks;

/* Takes over the arena, which holds `request`. */
struct task *task_new(struct arena *arena, const Wire__CreateRequest *request);
struct task *task_find(const char *id);
struct process *task_find_process(const struct task *task, const char *exec_id);

/* The task has no job. The calls that wait for their turn go on after this one. */
void task_run(const struct order *order, const struct task_job *job);
/* For the worker's report, or at once if no worker can be forked. It may free the task. */
void task_end_job(struct task *task, struct outcome *outcome);

/* Lifts the shim's limit on descriptors. Workers, and so containers, get the old one. */
void workers_prepare(void);

/*
 * To call for every reaped child before anything else. A worker reports before it exits, so after
 * this the shim knows of any process that it has inherited.
 */
void workers_catch_up(pid_t reaped);

/* Answers the order's call, if it has one: with the outcome's error, or else with `response`. */
void order_answer(const struct order *order, const struct outcome *outcome,
		  const ProtobufCMessage *response);

int task_open(const struct task *task, struct arena *arena, enum container_lock lock,
	      struct container *container, struct error *err);

/* Catches up with pauses and resumes, whoever made them, and tells containerd. */
void task_refresh(struct task *task);

/* Needs no lock, and does not wait unless it has to wake the container for the signal. */
int task_signal(const struct task *task, int signal, bool all, struct error *err);

/*
 * containerd runs `delete` also on a shim that was only too slow to answer, and then never calls
 * about that task again. Forgets each such task, and shuts the service down with the last.
 */
void tasks_drop_abandoned(void);

/* For every child that the shim has reaped. */
void tasks_note_exit(pid_t pid, int exit_status);

/* For Create. A restore runs its processes at once, so for that this makes nothing. */
int task_make_container(struct work *work, struct error *err);
/* For the Start of such a task. One whose warm image fails it is made afresh, and started. */
int task_restore_container(struct work *work, struct error *err);

/* These tell containerd when a task runs out of memory. Kubernetes makes `OOMKilled` of that. */
void oom_start(struct task *task);
/* Also to call before an exit is announced, so that its cause comes first. */
void oom_check(void *context);
void oom_stop(struct task *task);

/* Notes its exit status, and leaves the kubelet a termination message if runcage knows a reason. */
void task_tell_of_end(const struct task *task, int exit_status);
