/* A task: one container of this shim, its processes, and the one job that it has at a time. */
#pragma once

#include "runtime/state/follow.h"
#include "shim/idle.h"
#include "shim/oom.h"
#include "shim/process.h"

/* What is asked, and of whom. */
struct order {
	/* NULL for what the shim does of its own accord. */
	struct rpc *rpc;
	const void *request;
	struct task *task;
	struct process *process;
};

struct task_job {
	/* In a worker, on its copy of the shim's memory. */
	int (*work)(const struct order *order, struct arena *arena, struct outcome *outcome,
		    struct error *err);
	/* In the shim. It answers the call; with none here, the answer is empty. */
	void (*done)(const struct order *order, struct outcome *outcome);
	/* Whether CRIU may have the container in hand meanwhile. */
	bool uses_criu;
	/* Whether it adds a process, and with that descriptors, to the shim. */
	bool launches;
	/* In place of `work`, for a job that only needs the container, with its exclusive lock. */
	int (*change)(const struct order *order, struct container *container, struct error *err);
};

struct task {
	struct arena arena;
	LIST_ENTRY(task) entry;
	const char *id;
	const char *namespace;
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
	struct task_worker worker;
	struct rpc_queue turns;

	/* Once the first init has gone into hibernation. `following` owns a copy of its fd. */
	struct follower follower;
	struct watch following;
	struct oom_notifier oom;
	struct idle idle;
};

/* Takes over the arena, which holds `request`. */
struct task *task_new(struct arena *arena, const char *namespace,
		      const Wire__CreateRequest *request);
struct task *task_find(const char *id);
struct process *task_find_process(const struct task *task, const char *exec_id);
bool tasks_exist(void);

/* The task has no job. The calls that wait for their turn go on after this one. */
void task_run(const struct order *order, const struct task_job *job);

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

/* Makes its container, afresh or from a checkpoint. Runs in a worker. */
int task_make_container(const struct task *task, struct arena *arena, struct outcome *outcome,
			struct error *err);

/* For the kubelet, which shows it as the reason for the container's end. */
void termination_message_leave(struct container *container, const char *message);
