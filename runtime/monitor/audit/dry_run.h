/*
 * A dry run, for "enforce": false: the container runs as its config says, and the log gets a
 * `would_deny` line for what the profile would have stopped. For any other container, these do
 * nothing.
 */
#pragma once

#include "runtime/linux/seccomp/filter.h"
#include "runtime/monitor/audit/files.h"
#include "runtime/monitor/audit/traced_call.h"
#include "spec/tighten.h"

enum dry_run_limit {
	DRY_RUN_MEMORY,
	DRY_RUN_PIDS,
	DRY_RUN_FILE_SIZE,
	DRY_RUN_LIMITS
};

struct dry_run {
	struct bpf_trace calls;
	/* NULL unless it is a dry run. */
	const struct profile *profile;
	struct watched_init init;
	struct timespec started;

	/* What the profile would have made of the config. */
	struct oci_config config;
	change_list changes;
	/* The allowlist as it would be, and without its rule on set-id bits. */
	struct syscall_filter filter, filter_of_calls;

	/* What is in the log already. */
	string_list folders, connections;
	uint64_t peaks[DRY_RUN_LIMITS];
};

// clang-format off
#define NO_DRY_RUN {NO_BPF_TRACE}
// clang-format on

/* For each init, before it runs. Close `calls` when it is gone. */
int dry_run_attach(struct dry_run *run, const struct watched_init *init, struct file_watch *files,
		   struct error *err);

void dry_run_log_config(struct dry_run *run);
void dry_run_see_connection(struct dry_run *run, const char *host, uint16_t port);
void dry_run_see_server(struct dry_run *run, uint16_t port);
void dry_run_check_limits(struct dry_run *run, uint64_t largest_file);

/* dry_run_calls.c: system calls and capabilities. */
int dry_run_trace_calls(struct dry_run *run, struct error *err);
/* Logs a bounded number of them, and returns whether there may be more. */
bool dry_run_advance(struct dry_run *run);

/* Starts a `would_deny` line. */
struct json *dry_run_line(struct dry_run *run, const char *what);
