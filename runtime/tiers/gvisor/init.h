/* The init that stays beside runsc, as its files share it. */
#pragma once

#include <signal.h>

#include "runtime/tiers/gvisor/gvisor.h"

#define GUEST_ID "guest"
/* Made by the first `exec` since the guest started, or was last saved. */
#define GVISOR_EXEC_MARK GVISOR_STAGE "/entered"
#define RUNSC_PID_FILE GVISOR_STAGE "/pid"
#define RUNSC_STATE GVISOR_STAGE "/state"

/* A run of runsc. */
struct runsc {
	/* 0 for none. */
	pid_t pid;
	/* Its exit status, or -1 until it has ended. */
	int status;
};

struct init {
	struct child *child;
	/* The one that lasts as long as the guest, and one that asks something of it. */
	struct runsc runner, asker;
	/* gVisor's kernel once the guest runs, which hands the signals that it gets to the guest.
	 */
	int sentry;
	bool has_started;
	/* While the guest is being saved or is on disk, signals wait here. */
	bool holds_signals;
	sigset_t held_signals;
	struct watch signals;
	struct watch orders;
	bool has_caller;
	struct gvisor_trace trace;
};

/* init.c */

/* Returns once the guest runs: from its program's start, or from `state` unless that is -1. */
int init_start_guest(struct init *init, int state, struct error *err);
/* Of gVisor's kernel, or a negative errno. */
pid_t init_read_sentry_pid(void);
/* Ends every other process. */
void init_end_guest(struct init *init);
/* Runs the init's loop until `runsc` has ended or, unless NULL, `done` is set. */
int init_await(const struct runsc *runsc, const bool *done, int64_t milliseconds);

/* runsc.c */

/* Starts the one that runs the guest. `flags` are the parts', and `state` may be -1. */
int runsc_start(struct init *init, const char *flags, int state, struct error *err);
/* Runs a command of runsc's to its end. Its output goes to `output`, unless that is -1. */
int runsc_ask(struct init *init, const char *command, int output, int64_t milliseconds,
	      struct error *err);
/* Why one has ended with this status, and without doing its work. */
int runsc_explain_failure(const struct child *child, int status, struct error *err);
bool runsc_has_crashed(const struct child *child);

/* orders.c */

/* Takes the next connection, and serves it to its end. */
void init_serve_caller(struct init *init);

/* obstacles.c */

/* Refuses a save that would lose something. The second is for a guest that stands still. */
int obstacles_check_container(struct init *init, struct error *err);
int obstacles_check_processes(struct init *init, struct error *err);
/* After the checkpoint, at which gVisor closes the files that it had only cached. */
int obstacles_check_files(struct error *err);

/* For what runsc does with a guest of so many bytes. */
static inline int64_t runsc_patience(uint64_t bytes)
{
	return 30000 + (int64_t)(bytes >> 13);
}
