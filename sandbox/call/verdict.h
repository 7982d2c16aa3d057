/* What happened to a command: the facts, their JSON form, and the exit status that follows. */
#pragma once

#include "base/schema.h"
#include "sandbox/call/reply.h"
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
	LIMIT_LIFETIME,
	LIMIT_KINDS,
};

struct captured {
	const char *text;
	size_t size;
	/* How many bytes were written. */
	uint64_t total;
	bool truncated;
};

struct file_report {
	/* The regular files, sorted by path. */
	ARRAY(struct listed_file {
		const char *path;
		uint64_t size;
	})
	files;
	/* The path of everything else but folders, and why it was left out. */
	string_map skipped;
};

struct verdict {
	enum verdict_status status;
	/* For VERDICT_EXITED and VERDICT_START_FAILED. */
	int exit_code;
	/* For the others. */
	int signal;
	/* Whether `signal` is the one with which the caller cancelled the call. */
	bool interrupted;
	/* Why it did not start, or what ended it that was neither itself nor a limit of the call.
	 */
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
	/* How many of those, and of the skipped ones, are listed. */
	optional_u64 max_files;
	/* What egress has refused: an array, or NULL if there is none or it was not asked. */
	struct json *denied_hosts;

	bool is_of_cell;
	struct reply reply;
	/* Whether the variables of earlier cells are gone. It is said once for each loss. */
	bool state_lost;
};

/* As `limits_hit` has it. */
const char *limit_name(enum limit_kind kind);

/* From a status as wait() gives it. Set `hit` first: it tells a kill for memory from any other. */
void verdict_set_fate(struct verdict *verdict, int wait_status);
/* These two are for a command that runcage has killed. */
void verdict_set_time_limit(struct verdict *verdict, enum limit_kind limit);
void verdict_set_interrupted(struct verdict *verdict, int signal);
void verdict_set_start_failure(struct verdict *verdict, int error_number, const char *message);

int verdict_exit_status(const struct verdict *verdict);
const char *verdict_status_name(const struct verdict *verdict);

/* One line on why the command ended, or NULL if that was its own doing and it hit no limit. */
const char *verdict_explanation(struct arena *arena, const struct verdict *verdict);

struct json *verdict_to_json(struct arena *arena, const struct verdict *verdict);
