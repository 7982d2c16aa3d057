/* A sandbox that stays: opening it, getting hold of it for a call, copying it and closing it. */
#pragma once

#include "sandbox/approval.h"
#include "sandbox/call/call.h"
#include "sandbox/config.h"
#include "sandbox/session/settings.h"

struct session_options {
	struct sandbox_options sandbox;
	bool python;
	const char *kernel;
	const char *preload;
	optional_u64 idle_pause;
	optional_u64 lifetime;
	/* Unless NULL, only the options that snapshot_open() names count. */
	const char *snapshot;
};

/* Each call holds the container's lock, shared, so a pause or a fork falls between calls. */
struct session {
	struct container container;
	struct session_settings settings;
};

// clang-format off
#define NO_SESSION {NO_CONTAINER}
// clang-format on

/* Also counts as use, for --idle-pause. */
void session_leave(struct session *session);
#define auto_session __attribute__((cleanup(session_leave)))

struct session_address {
	const char *root;
	const char *id;
	/* May be NULL. */
	const char *criu;
};

/*
 * Returns with the preload run and the session entered. A failure leaves nothing behind. The
 * options of `request` are those in `options`. A template is for copies, and has to allow them.
 */
int session_start(struct arena *arena, const struct sandbox_request *request,
		  const struct session_options *options, const char *criu, bool is_template,
		  struct session *session, struct error *err);

/* The same for a session that is no template, and so has its --idle-pause and --lifetime. */
int session_open(struct arena *arena, const struct sandbox_request *request,
		 const struct session_options *options, const char *criu, struct error *err);

/* Locks a session, and reads its config. One that is paused, or waits on disk, is woken first. */
int session_enter(struct arena *arena, const struct session_address *address,
		  enum container_lock lock, struct session *session, struct error *err);

/* Asks the profile's approver, if there is one, and shows it the workspace. -EACCES is a no. */
int session_approve(const struct container *container, struct approval approval, struct error *err);

/* The same for a call: the session is let go of while a person thinks, and then entered again. */
int session_approve_call(struct session *session, const struct session_address *address,
			 enum container_lock lock, struct approval approval, struct error *err);

/* For a hibernated session that CRIU cannot restore: a new container with its id and its files. */
int session_salvage(struct session *session, const char *criu, struct error *err);
/* Whether its files are on a disk, and so that also works for one that has stopped. */
bool session_can_keep_disk(const struct container *container);

/* Keeps `reported` for later calls. */
void session_store_reported(const struct guest *guest);

/* Each of these enters the session and leaves it again. */
int session_call(struct arena *arena, const struct session_address *address,
		 const struct call *call, struct verdict *verdict, struct error *err);
/* `name` may be NULL, for the file's own. */
int session_put(struct arena *arena, const struct session_address *address, const char *path,
		const char *name, struct error *err);
/* These three fill in `report`, whose `skipped` the caller shows. */
int session_get(struct arena *arena, const struct session_address *address, const char *name,
		const char *path, struct file_report *report, struct error *err);
/* To its --output: what has changed since the last call. */
int session_copy_changes(struct arena *arena, const struct session_address *address,
			 struct file_report *report, struct error *err);
/* Does that first, and keeps the session if it fails. */
int session_close(struct arena *arena, const struct session_address *address,
		  struct file_report *report, struct error *err);
/* From one dump. A failure leaves none of them. */
int session_fork(struct arena *arena, const struct session_address *original,
		 const string_list *new_ids, struct error *err);
