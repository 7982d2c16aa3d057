/* A process as containerd sees it: a task's init, or one that `exec` adds. */
#pragma once

#include <signal.h>

#include "shim/server.h"
#include "shim/streams.h"
#include "shim/wire/task.pb-c.h"

#define KILLED_STATUS (128 + SIGKILL)

struct process {
	/* Holds the process itself, and its request. */
	struct arena arena;
	struct task *task;
	LIST_ENTRY(process) entry;
	/* Empty for the init. */
	const char *exec_id;
	/* The JSON of an exec's process. */
	const Wire__Any *description;
	struct stream_names names;

	/* Never PAUSED or PAUSING: that is a matter of the task. */
	Wire__Phase phase;
	pid_t pid;
	/* Open from the launch until the shim has reaped this very process. */
	int pidfd;
	/* While it is, an exit is held back, so that it cannot overtake the start. */
	bool is_starting;
	bool has_exited;
	int exit_status;
	Wire__Timestamp exited_at;
	struct rpc_queue waiters;

	struct copier *copiers[STREAM_COUNT];
	bool input_is_closed;
	int terminal;
	struct oci_console_size terminal_size;
	int logger;
};

/* Takes over the arena. */
struct process *process_new(struct arena *arena, struct task *task, const char *exec_id,
			    const struct stream_names *names);
/* Output that is on its way still arrives. */
void process_free(struct process *process);

static inline bool process_is_init(const struct process *process)
{
	return !*process->exec_id;
}

/* Takes what a launch has handed back, and starts copying the streams. */
void process_adopt(struct process *process, pid_t pid, struct handles *handles);

void process_end_start(struct process *process, bool has_started);
void process_exited(struct process *process, int exit_status);

/* Answers once the process has stopped. */
void process_wait(struct process *process, struct rpc *rpc);

void process_close_input(struct process *process);
void process_finish_streams(struct process *process);
/* A terminal that does not exist yet gets the size later. */
int process_resize(struct process *process, struct oci_console_size size);
