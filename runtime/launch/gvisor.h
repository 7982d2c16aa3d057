/*
 * The child's last steps in the gVisor tier. An init stays as the first process of its namespace,
 * with runsc beneath it: it passes on signals, ends as the guest does, and takes gVisor with it.
 */
#pragma once

#include "runtime/launch/child.h"
#include "runtime/plan/gvisor.h"

#define GVISOR_RUNSC GVISOR_STAGE "/runsc"
/* For a process with a channel: a FIFO of gVisor's log, with each call that makes a task. */
#define GVISOR_TRACE GVISOR_STAGE "/trace"
#define GVISOR_TRACE_SIZE (1 << 20)

/* Mounts the stage, with runsc, the finished `root`, its mounts and the guest's config. */
int gvisor_stage(struct child *child, int root, struct error *err);

/* In place of child_become_workload(). Each returns only if it fails. */
int gvisor_become_init(struct child *child, int root, struct error *err);
int gvisor_become_exec(struct child *child, struct error *err);
