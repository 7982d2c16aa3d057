/*
 * Sees the calls that the kernel refuses for a read-only mount or for want of a capability, by
 * their results. Which capability it was is inferred from the call. It needs the host's root.
 */
#pragma once

#include "runtime/monitor/audit/traced_call.h"

struct refusal_watch {
	/* Two rings, so that a flood of one cannot crowd out the other. */
	struct bpf_trace writes, capabilities;
	struct watched_init init;
	/* The folders whose `needs` is in the log, so that each is weighed once. */
	string_list described;
};

// clang-format off
#define NO_REFUSAL_WATCH {NO_BPF_TRACE, NO_BPF_TRACE}
// clang-format on

/* Set `init` first. */
int refusal_watch_open(struct refusal_watch *watch, struct error *err);
void refusal_watch_close(struct refusal_watch *watch);

/* Logs a bounded number of refusals, and returns whether there may be more. */
bool refusal_watch_advance(struct refusal_watch *watch);

/* For any call that has failed, however it was seen. It needs only `init`. */
void refusal_watch_log(struct refusal_watch *watch, const struct traced_call *call);
