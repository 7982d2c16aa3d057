/* What the operator asks of a sandbox, and the limits that follow from that and the profile. */
#pragma once

#include "spec/profile.h"

#define DEFAULT_JSON_OUTPUT (1 << 20)

struct sandbox_options {
	const char *rootfs;
	const char *image;
	const char *user;
	const char *account;
	const char *storage;
	optional_u64 timeout;
	optional_u64 cpu_time;
	optional_u64 memory;
	const char *cpus;
	optional_u64 pids;
	optional_u64 disk;
	optional_u64 file_size;
	optional_u64 max_output;
	optional_u64 max_files;
	string_list inputs;
	const char *output;
	string_list mounts;
	string_list env;
	string_list allow_hosts;
	string_list allow_private;
	string_list inject_headers;
	const char *egress_ca;
	const char *audit;
	const char *isolation;
	bool microvm_emulate;
	bool approve;
	const char *approve_with;
	optional_u64 approve_timeout;
	bool tty;
	bool json;
};

static inline bool sandbox_is_on_disk(const struct sandbox_options *options)
{
	return options->storage ? text_is(options->storage, "disk") : options->image != NULL;
}

/* Whether its root is writable, and not the one that sandboxes share. */
static inline bool sandbox_has_own_root(const struct sandbox_options *options)
{
	return options->image || sandbox_is_on_disk(options);
}

/* The limits that are watched from outside while a command runs. Zero is none. */
struct call_limits {
	uint64_t timeout_ms;
	uint64_t cpu_time_ms;
	/* For each stream. */
	uint64_t output;
	uint64_t disk;
	uint64_t file_size;
	/* How many files a verdict lists, where zero is zero. */
	optional_u64 max_files;
};

/* Loads the profile `choice`, puts the options over it, and fills in the defaults. */
int sandbox_options_settle(struct arena *arena, const struct sandbox_options *options,
			   const char *choice, struct profile *profile, struct call_limits *limits,
			   struct error *err);
