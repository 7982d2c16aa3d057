/*
 * What the server knows of a sandbox or a snapshot beyond the session itself. It is all on disk,
 * so the broker holds nothing that a kill could lose. Each entry is a folder, named by its id:
 *
 *	entry.json   its modification time is when its timeout is due
 *	used         the same for a look at whether it is idle; each user has a POSIX lock on it
 *	HEX          a link to a file of headers, which stays for as long as any entry has one
 *
 * The folder is the lock for changes. One without entry.json is being made or removed.
 */
#pragma once

#include "server/broker/server.h"
#include "server/order.h"

#define ENTRIES_FOLDER "entries"
#define HEADERS_FOLDER "headers"
#define ENTRY_FILE "entry.json"
#define USED_FILE "used"
/* A time that every file system can store. */
#define NEVER_MS (1000LL * INT32_MAX)

/* As it was asked for. It counts only within what the template allows at the time. */
struct network_wish {
	bool has_allow_list, has_no_internet;
	string_list allow, deny;
	/* From a host to the name of its file of headers. */
	string_map rules;
};

/* Moments are in milliseconds since 1970. */
struct entry {
	const char *id;
	int dir;

	uint32_t version;
	const char *owner, *template;
	const char *access_token, *traffic_token;
	int64_t started_at, ends_at;
	/* From the template. Zero is none. */
	uint64_t lifetime_ms, idle_ms, call_timeout_ms, millicpus, memory, disk;
	bool is_paused, pauses_at_end, pauses_files_only, resumes_itself, is_public;
	/* By turns a key and its value. */
	string_list metadata;
	string_list variables;
	struct network_wish network;
	/* Of a snapshot. */
	const char *name, *source;
};

// clang-format off
#define NO_ENTRY {.dir = -1}
// clang-format on

static inline void entry_close(struct entry *entry)
{
	close_fd(&entry->dir);
}
#define auto_entry __attribute__((cleanup(entry_close)))

static inline struct session_address entry_address(const struct server *server, const char *id)
{
	return (struct session_address){server->call->global->root, id, server->call->global->criu};
}

const char *entry_path(struct arena *arena, const struct server *server, const char *id);
/* Those that start with `mark`, and unless `owner` is NULL, seem to be that one's. */
string_list entry_ids(struct arena *arena, const struct server *server, char mark,
		      const char *owner);
/* Random, unless there is a `request_key`. */
const char *entry_new_id(struct arena *arena, const struct server *server, char mark,
			 const char *owner, const char *request_key);

/* Each of these three gives NO_SUCH_SANDBOX without entry.json, but keeps the folder open. */
int entry_open(struct arena *arena, const struct server *server, const char *id,
	       struct entry *entry, struct error *err);
int entry_read(struct arena *arena, struct entry *entry, struct error *err);
/* Reads it again, too. The lock lasts until entry_unlock(), or until it is closed. */
int entry_lock(struct arena *arena, struct entry *entry, struct error *err);
void entry_unlock(const struct entry *entry);
int entry_fail_missing(const char *id, struct error *err);

/* Makes and locks the folder for `entry->id`, within the quota. -EEXIST if it is there. */
int entry_reserve(struct arena *arena, const struct server *server, struct entry *entry,
		  struct error *err);
/* These two need the lock. */
int entry_write(struct arena *arena, const struct server *server, struct entry *entry,
		struct error *err);
/* With its session, or its snapshot. */
int entry_remove(struct arena *arena, const struct server *server, struct entry *entry,
		 struct error *err);

/* Sets the modification time of one of its files. */
void entry_set_due(int dir, const char *file, int64_t moment);
/* The next look at whether it is idle comes one period from now. */
void entry_put_off_idleness(const struct entry *entry);
/* A worker then leaves as if its client had, so nothing of its call is left to hinder a dump. */
#define END_OF_USE_SIGNAL SIGUSR1
/* Sends `signal` to each worker that is using it, and SIGKILL to one that stays. */
void entry_end_uses(const struct entry *entry, int signal);

/* Whether it still counts as there. `is_asleep` may be NULL. */
bool entry_is_alive(struct arena *arena, const struct server *server, const struct entry *entry,
		    bool *is_asleep);
/* Adds its description, which has the tokens only with `with_tokens`. */
void entry_describe(const struct entry *entry, bool with_tokens, struct packet *answer);
