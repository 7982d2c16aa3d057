/* containerd's task service: finds the method, the task and the process that a call is for. */
#pragma once

#include "shim/task.h"

/* `namespace` is containerd's; one shim serves one. */
void service_start(const char *namespace, const char *socket_path);
const char *service_namespace(void);

void service_handle(struct rpc *rpc);

/* Gives up the socket, and takes no new task. Shutdown does this when no task is left. */
void service_shut_down(void);
bool service_is_shut_down(void);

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

/* Start, for a process that Exec has added. */
void start_exec(const struct order *order);
/* The work of Resume. */
int task_resume(const struct order *order, struct container *container, struct error *err);

/* The answer of Stats. */
Wire__Any *metrics_read(struct arena *arena, const struct cgroup *cgroup);
