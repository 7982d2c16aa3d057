#include "server/broker/entry.h"

#include <signal.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "sandbox/snapshot/snapshot.h"
#include "server/broker/network.h"

#define ENTRY_VERSION 1
/* After the mark and the replica. */
#define TAG_AT 3
#define LOCK_WITHIN_MS (15 * 60 * 1000)
#define USES_GRACE_MS 5000
#define USES_END_WITHIN_MS 10000

#define FIELD(...) SCHEMA_FIELD(struct entry, __VA_ARGS__)
STRUCT_SCHEMA(entry_schema, struct entry) = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(owner, "owner", schema_string, SCHEMA_REQUIRED),
	FIELD(template, "template", schema_string, SCHEMA_REQUIRED),
	FIELD(access_token, "accessToken", schema_string),
	FIELD(traffic_token, "trafficToken", schema_string),
	FIELD(started_at, "startedAt", schema_i64),
	FIELD(ends_at, "endsAt", schema_i64),
	FIELD(lifetime_ms, "lifetimeMs", schema_u64),
	FIELD(idle_ms, "idleMs", schema_u64),
	FIELD(call_timeout_ms, "callTimeoutMs", schema_u64),
	FIELD(millicpus, "millicpus", schema_u64),
	FIELD(memory, "memory", schema_u64),
	FIELD(disk, "disk", schema_u64),
	FIELD(is_paused, "paused", schema_bool),
	FIELD(pauses_at_end, "pausesAtEnd", schema_bool),
	FIELD(pauses_files_only, "pausesFilesOnly", schema_bool),
	FIELD(resumes_itself, "resumesItself", schema_bool),
	FIELD(is_public, "public", schema_bool),
	FIELD(metadata, "metadata", schema_string_list),
	FIELD(variables, "variables", schema_string_list),
	FIELD(network.has_allow_list, "hasAllowList", schema_bool),
	FIELD(network.has_no_internet, "noInternet", schema_bool),
	FIELD(network.allow, "allow", schema_string_list),
	FIELD(network.deny, "deny", schema_string_list),
	FIELD(network.rules, "rules", schema_string_map),
	FIELD(name, "name", schema_string),
	FIELD(source, "source", schema_string),
	{},
};

const char *entry_path(struct arena *arena, const struct server *server, const char *id)
{
	return arena_printf(arena, "%s/" ENTRIES_FOLDER "/%s", server->folder, id);
}

static bool has_tag_of(const char *id, const char *owner)
{
	return strncmp(id + TAG_AT, owner, OWNER_TAG_LENGTH) == 0;
}

string_list entry_ids(struct arena *arena, const struct server *server, char mark,
		      const char *owner)
{
	auto_closedir DIR *listing = open_listing(AT_FDCWD, entry_path(arena, server, ""));
	string_list ids = {};

	for (struct dirent *found; listing && (found = next_entry(listing));)
		if (is_id(found->d_name) && (!mark || *found->d_name == mark) &&
		    (!owner || has_tag_of(found->d_name, owner)))
			*array_push(arena, &ids) = arena_string(arena, found->d_name);
	return ids;
}

const char *entry_new_id(struct arena *arena, const struct server *server, char mark,
			 const char *owner, const char *request_key)
{
	const int digits = ID_LENGTH - TAG_AT - OWNER_TAG_LENGTH;
	const char *rest =
		request_key ? digest_of(arena, arena_printf(arena, "%s%s", owner, request_key))
			    : random_hex(arena, digits);

	return arena_printf(arena, "%c%02x%.*s%.*s", mark, (unsigned)server->replica,
			    OWNER_TAG_LENGTH, owner, digits, rest);
}

int entry_fail_missing(const char *id, struct error *err)
{
	return fail_saying(err, NO_SUCH_SANDBOX, "sandbox %.64s was not found", id);
}

int entry_read(struct arena *arena, struct entry *entry, struct error *err)
{
	struct entry stored = {entry->id, entry->dir};
	int result = schema_read_file(arena, entry->dir, ENTRY_FILE, &entry_schema, &stored, err);

	if (stored.version > ENTRY_VERSION)
		return fail_saying(err, -EPROTONOSUPPORT, "a newer runcage has made %s", entry->id);
	if (result == 0)
		*entry = stored;
	return result == -ENOENT ? entry_fail_missing(entry->id, err)
	       : result < 0	 ? (err->code = -EIO)
				 : 0;
}

int entry_open(struct arena *arena, const struct server *server, const char *id,
	       struct entry *entry, struct error *err)
{
	entry_close(entry);
	entry->id = arena_string(arena, id);
	entry->dir =
		is_id(id) ? open_at(AT_FDCWD, entry_path(arena, server, id), O_DIRECTORY) : -ENOENT;
	if (entry->dir == -ENOENT)
		return entry_fail_missing(id, err);
	return entry->dir < 0 ? fail(err, entry->dir, "open %s", id)
			      : entry_read(arena, entry, err);
}

int entry_lock(struct arena *arena, struct entry *entry, struct error *err)
{
	if (lock_until(entry->dir, LOCK_EX, clock_now_ms() + LOCK_WITHIN_MS) < 0)
		return fail_saying(err, -EBUSY, "%s is still being changed", entry->id);
	return entry_read(arena, entry, err);
}

void entry_unlock(const struct entry *entry)
{
	flock(entry->dir, LOCK_UN);
}

int entry_reserve(struct arena *arena, const struct server *server, struct entry *entry,
		  struct error *err)
{
	auto_close int all = open_at(AT_FDCWD, entry_path(arena, server, ""), O_DIRECTORY);
	int result = all < 0 ? all : lock_until(all, LOCK_EX, clock_now_ms() + LOCK_WITHIN_MS);
	const string_list ids = entry_ids(arena, server, 0, NULL);
	uint64_t own = 0, sandboxes = 0;

	for_each(id, ids) {
		if (text_is(*id, entry->id))
			return fail_saying(err, -EEXIST, "%s is there already", entry->id);
		own += has_tag_of(*id, entry->owner);
		sandboxes += **id == SANDBOX_ID_MARK;
	}
	if (own >= server->quota)
		return fail_saying(err, OVER_QUOTA,
				   "this key has its quota of %ju sandboxes and snapshots",
				   (uintmax_t)server->quota);
	if (sandboxes >= server->capacity && *entry->id == SANDBOX_ID_MARK)
		return fail_saying(err, SERVER_IS_FULL,
				   "the server has no room for another sandbox");
	result = result ?: or_errno(mkdirat(all, entry->id, 0700));
	entry->dir = result ?: open_at(all, entry->id, O_DIRECTORY);
	result = entry->dir < 0 ? entry->dir : or_errno(flock(entry->dir, LOCK_EX));
	return result < 0 ? fail(err, result, "make the entry %s", entry->id) : 0;
}

void entry_set_due(int dir, const char *file, int64_t moment)
{
	const struct timespec due = {moment / 1000, moment % 1000 * 1000000};

	utimensat(dir, file, (struct timespec[]){due, due}, 0);
}

void entry_put_off_idleness(const struct entry *entry)
{
	if (entry->idle_ms)
		entry_set_due(entry->dir, USED_FILE, clock_wall_ms() + (int64_t)entry->idle_ms);
}

int entry_write(struct arena *arena, const struct server *server, struct entry *entry,
		struct error *err)
{
	bool has_timeout = *entry->id == SANDBOX_ID_MARK && !entry->is_paused;

	if (mknodat(entry->dir, USED_FILE, S_IFREG | 0600, 0) == 0)
		entry_set_due(entry->dir, USED_FILE,
			      has_timeout && entry->idle_ms
				      ? clock_wall_ms() + (int64_t)entry->idle_ms
				      : NEVER_MS);
	entry->version = ENTRY_VERSION;
	int result = headers_hold(arena, server, entry)
			     ?: json_write_file(schema_encode(arena, &entry_schema, entry),
						entry->dir, ENTRY_FILE);
	if (result < 0)
		return fail(err, result, "store %s", entry->id);
	entry_set_due(entry->dir, ENTRY_FILE, has_timeout ? entry->ends_at : NEVER_MS);
	return 0;
}

void entry_end_uses(const struct entry *entry, int signal)
{
	auto_close int used = open_at(entry->dir, USED_FILE, O_RDWR);
	const int64_t grace = clock_now_ms() + USES_GRACE_MS, deadline = grace + USES_END_WITHIN_MS;

	for (int64_t now; (now = clock_now_ms()) < deadline;) {
		struct flock held = {F_WRLCK}, still = held;
		if (fcntl(used, F_GETLK, &held) < 0 || held.l_type == F_UNLCK)
			return;
		/* The second look shows that the number has not been used again. */
		auto_close int user = process_open_pid(held.l_pid);
		if (fcntl(used, F_GETLK, &still) == 0 && still.l_pid == held.l_pid &&
		    process_signal(user, now < grace ? signal : SIGKILL) == 0)
			wait_readable(user, now < grace ? grace : deadline);
	}
}

int entry_remove(struct arena *arena, const struct server *server, struct entry *entry,
		 struct error *err)
{
	const char *root = server->call->global->root;

	unlinkat(entry->dir, ENTRY_FILE, 0);
	entry_end_uses(entry, SIGKILL);
	int result = *entry->id == SANDBOX_ID_MARK
			     ? session_delete(arena, root, entry->id, true, err)
			     : snapshot_delete(arena, entry->id, err);
	/* The folder stays then, and has the sweep try again. */
	if (result < 0 && result != -ENOENT)
		return result;
	entry->network.rules.count = 0;
	headers_let_go(arena, server, entry);
	result = remove_tree_at(AT_FDCWD, entry_path(arena, server, entry->id));
	return result < 0 ? fail(err, result, "remove the entry %s", entry->id) : 0;
}
