/* Finds or starts the zygote of some copies, and has it load an image or fork a CRIU. */
#pragma once

#include "runtime/checkpoint/memory/layout.h"
#include "runtime/checkpoint/memory/zygote_protocol.h"
#include "runtime/checkpoint/surroundings.h"

struct zygote_order {
	/* Copies of one name share a zygote. */
	const char *name;
	/* As for criu_locate(). */
	const char *criu;
	/* Of any of the copies, or of their original. */
	const struct plan *plan;
	const struct cgroup *cgroup;
	/* The pidfd of an original that may be forked again, or -1. */
	int original;
};

/* Whether a fork of a zygote can be given all that this plan's CRIU has to inherit. */
bool zygote_can_serve(const struct plan *plan);

/* Returns a connection. The zygote stays for as long as that is open, or one of its copies lives.
 */
int zygote_open(struct arena *arena, const struct zygote_order *order, struct error *err);

/* The layout is published. */
int zygote_load(int zygote, const struct layout *layout, int image, struct error *err);

/*
 * For a restored init that has yet to run, and so to end. Returns once the zygote has taken note.
 * From then on the connection is only for zygote_read_exit(), when it is readable.
 */
int zygote_await(int zygote, pid_t init, struct error *err);
/* The exit status, or a negative errno if the zygote has ended first. */
int zygote_read_exit(int zygote);

/* A process that is ready to execute CRIU, and what that would be given. */
struct zygote_model {
	int pidfd;
	/* -1 for none. */
	int v2_cgroup;
	const struct fd_list *tasks;
	const char *keyring;
	const string_list *environment;
	const fd_array *fds;
	int channel;
};

/* Returns the pidfd of a CRIU that has taken the model's place. It is not the caller's child. */
int zygote_fork(int zygote, const struct layout *layout, const struct zygote_model *model,
		pid_t *pid, struct error *err);
