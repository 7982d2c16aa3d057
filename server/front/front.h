/* runcage-front: all of the server that reads a network's bytes, or a workload's. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"

/* Fixed at the start. */
extern struct front_settings {
	unsigned replica, replicas;
	string_list domains;
	/* In PEM form, or NULL without TLS. */
	const char *certificate, *private_key;
} settings;

/* For /metrics. */
extern struct front_counters {
	atomic_uint_fast64_t connections, answers[6], forwarded;
} counters;

/* Leaves the descriptors that are open, threads and memory. */
int front_confine(struct error *err);

/* Each calls that, and tells the broker. The first returns only at a failure. */
int http_serve(struct error *err);
int mcp_serve_streams(struct error *err);
