/* runcage-worker: a fork of the broker that carries out the orders of one request. */
#pragma once

#include "server/broker/entry.h"

struct client {
	const struct server *server;
	struct arena *arena;
	/* To the front. */
	int socket;
	enum access access;
	/* NULL until credentials have shown who it is. */
	const char *owner;
	/* Whether it has only a signature, and for which user. */
	bool is_signed;
	const char *signed_user;
	/* Its sandbox, if it has named one. */
	struct entry entry;
	bool removes_at_end;
	/* Its `used` file once that is locked, or -1. */
	int used;
	/* Entered while a stream to the file tool is open. */
	struct session session;

	/* The order at hand, and what comes with it. */
	struct packet order;
	struct fd_list received;
	/* Its answer, and a descriptor to go along, or -1. */
	struct packet answer;
	int sent;
};

static inline struct session_address client_address(const struct client *client)
{
	return entry_address(client->server, client->entry.id);
}

/* A struct job's work. The socket is that job's first descriptor. */
void worker_serve(const struct server *server, int socket);

/* Adds the fields of `item` to the answer as one, and empties it. */
void answer_add_item(struct client *client, struct packet *item);

/* Each of these is for the order of its name. */
typedef int order_handler(struct client *client, struct error *err);
/* hello.c, peers.c */
order_handler order_hello, order_dial_peer;
/* create.c, copies.c */
order_handler order_create, order_list, order_fork, order_snapshot, order_list_snapshots,
	order_delete_snapshot;
/* states.c, measure.c */
order_handler order_kill, order_set_timeout, order_resume, order_pause, order_set_network,
	order_measure;
/* calls.c */
order_handler order_call, order_start_job, order_read_job, order_control_job, order_signal_job,
	order_list_jobs, order_open_files, order_open_port;
/* contexts.c */
order_handler order_list_contexts, order_add_context, order_restart_context, order_remove_context;

/* create.c: gives a sandbox that is about to be there its tokens, and its times by the order. */
int sandbox_begin(struct client *client, struct entry *entry, struct error *err);
/* Opens the newest snapshot of the client's with this id or name. -ENOENT if there is none. */
int snapshot_find(struct client *client, const char *name, struct entry *found, struct error *err);

/* states.c: these need the entry's lock. */
int sandbox_set_timeout(struct entry *entry, const struct packet *order, struct error *err);
int sandbox_pause(struct arena *arena, const struct server *server, struct entry *entry,
		  bool files_only, struct error *err);
int sandbox_resume(struct client *client, const struct packet *order, struct error *err);

/* measure.c: watches it for a moment. In thousandths of one processor. */
uint64_t cpu_share(const struct container *container);

/* contexts.c: fills in the interpreter and the kernel of a cell. */
int context_choose(struct client *client, struct call *call, struct error *err);
