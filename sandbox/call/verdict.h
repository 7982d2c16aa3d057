/* What happened to a command: the facts, their JSON form, and the exit status that follows. */
#pragma once

#include "sandbox/call/capture.h"
#include "sandbox/workspace/workspace.h"

#define EXIT_TIME_LIMIT 124
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

enum verdict_status {
	VERDICT_EXITED,
	VERDICT_SIGNALED,
	VERDICT_TIMEOUT,
	VERDICT_CPU_TIME,
	VERDICT_OOM,
	VERDICT_START_FAILED,
};

enum limit_kind {
	LIMIT_TIMEOUT,
	LIMIT_CPU_TIME,
	LIMIT_MEMORY,
	LIMIT_PIDS,
	LIMIT_DISK,
	LIMIT_FILE_SIZE,
	LIMIT_OUTPUT,
	LIMIT_KINDS,
};

struct verdict {
	enum verdict_status status;
	/* For VERDICT_EXITED and VERDICT_START_FAILED. */
	int exit_code;
	/* For the others. */
	int signal;
	/* Whether `signal` is one that runcage got, upon which it killed the command. */
	bool interrupted;
	const char *message;
	bool hit[LIMIT_KINDS];
	string_list unenforced;
	/* Without `denials_seen`, an empty list says nothing. */
	bool denials_seen;
	string_list denied_syscalls;
	struct captured output[2];
	uint64_t wall_us;
	optional_u64 cpu_us;
	optional_u64 peak_memory;
	optional_u64 peak_pids;
	struct file_report files;
};

/* As `limits_hit` has it. */
const char *limit_name(enum limit_kind kind);

/* From a status as wait() gives it. Set `hit` first: it tells a kill for memory from any other. */
void verdict_set_fate(struct verdict *verdict, int wait_status);
/* For a command that runcage has killed: VERDICT_TIMEOUT or VERDICT_CPU_TIME. */
void verdict_set_time_limit(struct verdict *verdict, enum verdict_status status);
void verdict_set_start_failure(struct verdict *verdict, int error_number, const char *message);

int verdict_exit_status(const struct verdict *verdict);

/* One line on why the command ended, or NULL if that was its own doing and it hit no limit. */
const char *verdict_explanation(struct arena *arena, const struct verdict *verdict);

/* An object, to which a caller may add. */
struct json *verdict_to_json(struct arena *arena, const struct verdict *verdict);
