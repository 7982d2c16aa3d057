/* The monitor's side of egress: runs runcage-egress, and puts its reports in the audit log. */
#pragma once

#include "runtime/monitor/audit/log.h"
#include "runtime/monitor/egress/denied.h"
#include "runtime/monitor/egress/secret_files.h"

enum {
	FROM_RELAY,
	FROM_DIALER,
	EGRESS_PROCESSES
};

struct egress_helper {
	/* For what each start after the first allocates. */
	struct arena arena;
	struct egress_rules rules;
	struct audit_log *log;
	/* The container's, which the monitor owns. */
	int folder;
	/* To poll. Each is -1 once its process has ended. */
	int reports[EGRESS_PROCESSES];
	/* The process group of both, or 0 without egress. */
	pid_t group;
	/* The addresses that the relay gave out last. */
	struct given_address {
		uint32_t address;
		char host[HOST_NAME_SIZE];
	} * given;
	size_t given_count;
	struct denied_hosts denied;
	struct secret_files secrets;
};

// clang-format off
#define NO_EGRESS_HELPER {.reports = {-1, -1}}
// clang-format on

/* In two steps, so that other work can go on meanwhile. The config has to have been read. */
int egress_helper_spawn(struct egress_helper *helper, const struct container *container,
			struct audit_log *log, struct error *err);
int egress_helper_await(struct egress_helper *helper, const struct container *container,
			struct error *err);

/* Starts both anew, as for a container that has come back in a new network namespace. */
int egress_helper_follow(struct egress_helper *helper, const struct container *container,
			 pid_t init, struct error *err);

/* Takes a bounded number of reports, and returns whether there may be more. */
bool egress_helper_advance(struct egress_helper *helper);

/* Takes the reports that have come, and writes what was refused from that time on. */
void egress_helper_tell_denied(struct egress_helper *helper, int64_t since_us, int file);

/* The name behind one of the relay's addresses, in host order, or NULL. */
const char *egress_helper_name(const struct egress_helper *helper, uint32_t address);

/* Lets it send what the container left, takes its last reports, and reaps it. */
void egress_helper_stop(struct egress_helper *helper);
