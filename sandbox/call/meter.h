/* Measures one call in a sandbox against its limits. What earlier calls used does not count. */
#pragma once

#include "base/socket.h"
#include "runtime/state/container.h"
#include "sandbox/call/verdict.h"
#include "sandbox/options.h"

struct meter_counts {
	optional_u64 cpu_ns;
	uint64_t oom_kills;
	uint64_t refused_forks;
};

struct file_survey {
	bool is_full;
	size_t full_files;
	int64_t last_write;
};

struct meter {
	const struct call_limits *limits;
	const struct container *container;
	/* The folders of the writable space. */
	struct fd_list folders;
	/* False where a --mount has taken the working folder's place. */
	bool has_workspace;
	/* The working folder if that is a mount, or else the root, in which it is looked up. */
	int holder;
	bool holds_root;
	/* The sandbox's disk or NULL, unless that is an ordinary user's, which is unbounded. */
	const char *disk;
	bool is_unbounded;
	bool host_is_short;
	struct meter_counts baseline;
	struct file_survey files;
	int64_t started_us;
	int64_t deadline;
	int64_t next_cpu_check;
	int64_t next_disk_check;
	uint64_t free_space;
	/* Whether this call has taken any, unlike one that only clears up after an earlier one. */
	bool disk_has_filled;
	bool disk_was_hit;
};

void meter_close(struct meter *meter);

/* Opens a folder of a container that has an init, from the host. It outlives the container. */
int container_open_path(const struct container *container, const char *path, struct error *err);

/* The container has to be running, with its config read. */
int meter_open(const struct call_limits *limits, const struct container *container,
	       struct meter *meter, struct error *err);

/* Opens what is the working folder now, even after the init has died. Or a negative errno. */
int meter_open_workspace(const struct meter *meter);

/* Starts the clock. Unless the sandbox is `new`, first notes what it has used so far. */
void meter_start(struct meter *meter, bool new);

/* When meter_check() is next due. */
int64_t meter_deadline(const struct meter *meter);

/* LIMIT_TIMEOUT or LIMIT_CPU_TIME once the call has to be ended, and LIMIT_KINDS until then. */
enum limit_kind meter_check(struct meter *meter);

/* Fills in the figures and the limits hit. Call it while the init lives. Peaks cover every call. */
void meter_read(struct arena *arena, struct meter *meter, struct verdict *verdict);
