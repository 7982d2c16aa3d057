/* System call filters: the config's own, and runcage's allowlist. Built before the clone. */
#pragma once

#include <linux/filter.h>

#include "spec/config.h"

struct syscall_filter {
	/* NULL for no filter. */
	struct sock_filter *instructions;
	size_t count;
	/* SECCOMP_FILTER_FLAG_ bits. */
	unsigned flags;
	/* What the instructions were made from; NULL if they come from the cache. */
	const struct decision *decisions;
};

/*
 * `seccomp` may be NULL. `cache` is NULL, or a folder that only the caller can write to; it is made
 * when first needed.
 */
int filter_from_config(struct arena *arena, const struct oci_seccomp *seccomp, const char *cache,
		       struct syscall_filter *filter, struct error *err);

struct allowlist_options {
	/* The profile's allowSyscalls. */
	const string_list *also_allowed;
	/* S_ISUID and S_ISGID: bits that no call may give a file. */
	unsigned forbidden_modes;
	/*
	 * Sends each denied call to a listener, which must answer EPERM. Its number is always one
	 * for syscall_name(). No later filter can have a listener, the config's included.
	 */
	bool reports_denials;
	/* Needs the above, and sends it each execve, execveat and connect too, to let through. */
	bool reports_activity;
	/* Not with those two. Sends a chmod with a forbidden bit to a listener: see chmod_helper.h.
	 */
	bool asks_chmod_helper;
};

int filter_from_allowlist(struct arena *arena, const struct allowlist_options *options,
			  struct syscall_filter *filter, struct error *err);

/* Makes one system call. `*listener` is the notification descriptor, or -1. */
int filter_install(const struct syscall_filter *filter, int *listener, struct error *err);

/* Allows a call if `arguments[argument] & mask` is `value`. */
struct permission {
	uint32_t call;
	uint32_t argument, mask, value;
};

/*
 * Leaves no capability, no root, and no system calls but these and those of an event loop on the
 * descriptors that are open already.
 */
int confine(const struct permission *permissions, size_t count, struct error *err);
/* Before that, as root: takes away sending on this one socket too. */
int confine_to_receiving(int socket, struct error *err);
/* The filter alone, for a process that has no_new_privs and keeps capabilities in a namespace. */
int confine_calls(const struct permission *permissions, size_t count, struct error *err);

/* The words that linux.seccomp may use, as `features` lists them. A NULL name ends each list. */
struct filter_word {
	const char *name;
	uint32_t value;
};

extern const struct filter_word filter_actions[], filter_operators[], filter_architectures[],
	filter_flags[];
