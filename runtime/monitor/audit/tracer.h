/*
 * Sees executions and connections from the kernel's side, by the container's v2 cgroup. It leaves
 * nothing in the container, and so lasts across a dump and a restore. It needs the host's root.
 */
#pragma once

#include "runtime/linux/bpf_trace.h"
#include "runtime/monitor/audit/activity.h"

struct tracer {
	/* Apart, so that a flood of the one cannot crowd out the other. */
	struct bpf_trace executions;
	struct bpf_trace destinations;
};

// clang-format off
#define NO_TRACER {NO_BPF_TRACE, NO_BPF_TRACE}
// clang-format on

int tracer_open(struct tracer *tracer, const char *cgroup, struct error *err);

/* Hands on a bounded number of events, and returns whether there may be more. */
bool tracer_advance(struct tracer *tracer, const struct activity_handler *handler);
