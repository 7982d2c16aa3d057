/* Runs CRIU for one request, and answers its notifications. */
#pragma once

#include "runtime/checkpoint/rpc.pb-c.h"
#include "runtime/checkpoint/stage.h"
#include "runtime/linux/cgroup/cgroup.h"

int criu_locate(struct arena *arena, const char *choice, const char **program, struct error *err);

ProtobufCAllocator criu_allocator(struct arena *arena);

struct layout;

struct criu_call {
	struct arena *arena;
	const char *program;
	Criu__Request request;
	/* CRIU's standard output and error, and what a failure calls that file. */
	int log;
	const char *log_path;
	/* Unless NULL, CRIU runs in it, and so does whatever it restores. */
	const struct cgroup *cgroup;
	/* Unless it is empty, CRIU gets a mount namespace with this in it. */
	struct stage stage;
	/* See TAR_KEEPS_TRUSTED. */
	bool keeps_trusted_attributes;
	/* Whether PRELOAD_LIBRARY is on the stage. It gets the next ones, unless 0 or NULL. */
	bool preloads;
	uid_t namespace_owner;
	const struct layout *layout;
	int pager;
	/* Unless 0, CRIU is a fork of this zygote, and joins the keyring that `prepare` has made.
	 */
	int zygote;
	const char *keyring;
	/* Whether it serves memory to a restore that somebody has yet to start. */
	bool awaits_peer;
	void *context;
	/* Unless NULL, called in the process that is about to become CRIU. */
	int (*prepare)(void *context, struct error *err);
	/* A failure stops CRIU. `pid` is the restored init's for some events, and otherwise 0. */
	int (*notified)(void *context, const char *event, pid_t pid, struct error *err);
	/* Unless NULL, called now and then while CRIU is silent. A failure stops CRIU. */
	int (*check)(void *context, struct error *err);
	/* Unless NULL, called in a guard (see base/guard.h) if the caller is killed. */
	void (*take_over)(void *context);

	/* While it runs. It leads a process group. */
	int channel;
	int pidfd;

	/* Results. */
	pid_t pid;
	int major_version;
	int minor_version;
};

/* Returns a pidfd once it runs, and sets `pid`. `channel` is its end of the socket. */
int criu_spawn(struct criu_call *call, int channel, struct error *err);

/* What is wrong lies in the image or in a file that it needs, so no later restore will succeed. */
#define RESTORE_HOPELESS (-ENOTRECOVERABLE)
/* CRIU named a cause, of which it is not known whether it passes. */
#define RESTORE_DOUBTFUL (-EPROTO)
/* For `check`: CRIU has failed and hangs, so that the cause is in its log. */
#define CRIU_IS_STUCK (-EDEADLK)

/*
 * Returns once CRIU has ended, or has been ended for making no progress. A failure gives the cause
 * from its log, with a code as from criu_log_cause().
 */
int criu_run(struct criu_call *call, struct error *err);

/* For whoever has removed the log since: takes its path off the end of such a failure. */
void criu_forget_log(struct error *err);

/*
 * Why it failed, in one line, or NULL if the log does not say. `code` gets one of the above, or
 * -EIO for a cause that passes, such as a lack of memory.
 */
const char *criu_log_cause(struct arena *arena, const char *log, int *code);

/*
 * Returns 1 once there is a message, and 0 if CRIU has ended without one. After a failure of
 * `check` or -ETIMEDOUT, CRIU is still there to be stopped.
 */
int criu_await(const struct criu_call *call, struct error *err);
/* Waits for its end, and stops it if that does not come. */
void criu_await_end(const struct criu_call *call);
/* Gives it a moment to take its code out of the workload, and then kills it and its helpers. */
void criu_stop(const struct criu_call *call);
