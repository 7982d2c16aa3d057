/* containerd's task service: finds the method, the task and the process that a call is for. */
#pragma once

#include "shim/daemon.h"
#include "shim/task.h"

void service_handle(struct rpc *rpc);

/* Unless the order's process is in this phase, fails the call and returns false. */
bool order_needs_phase(const struct order *order, Wire__Phase phase);

/* The methods. Each answers its call, now or later. */
void serve_create(const struct order *order);
void serve_start(const struct order *order);
void serve_exec(const struct order *order);
void serve_kill(const struct order *order);
void serve_delete(const struct order *order);
void serve_pause(const struct order *order);
void serve_resume(const struct order *order);
void serve_checkpoint(const struct order *order);
void serve_update(const struct order *order);
void serve_resize(const struct order *order);
void serve_close(const struct order *order);
void serve_state(const struct order *order);
void serve_wait(const struct order *order);
void serve_pids(const struct order *order);
void serve_stats(const struct order *order);
void serve_connect(const struct order *order);

/* The work of Start for a process that Exec has added. */
int task_start_exec(struct work *work, struct error *err);

/* The answer of Stats. */
Wire__Any *metrics_read(struct arena *arena, const struct cgroup *cgroup);
