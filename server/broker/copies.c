/* Forks and snapshots. */
#include "base/clock.h"
#include "cli/output.h"
#include "sandbox/snapshot/snapshot.h"
#include "server/broker/network.h"
#include "server/broker/worker.h"

#define MAX_NAME_BYTES 128

/* A copy of the client's entry, with its own id and folder, and the same files of headers. */
static int reserve_copy(struct client *client, char mark, struct entry *copy, struct error *err)
{
	*copy = client->entry;
	copy->dir = -1;
	copy->id = entry_new_id(client->arena, client->server, mark, client->owner, NULL);
	if (entry_reserve(client->arena, client->server, copy, err) < 0)
		return err->code;
	int result = headers_hold(client->arena, client->server, copy);
	return result < 0 ? fail(err, result, "keep the headers of %s", client->entry.id) : 0;
}

static void conclude(struct client *client, struct entry *copy, bool has_failed)
{
	struct error later;

	if (has_failed && copy->dir >= 0 &&
	    entry_remove(client->arena, client->server, copy, &later) < 0)
		log_error(later.message);
	entry_close(copy);
}

int order_fork(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	int64_t count = packet_number(&client->order, FIELD_COUNT), reserved = 0;
	struct entry copies[MAX_FORKS];
	string_list ids = {};
	int result = 0;

	if (count < 1 || count > MAX_FORKS)
		return refuse(err, "count: expected a number from 1 to %d", MAX_FORKS);
	while (result == 0 && reserved < count) {
		struct entry *copy = &copies[reserved++];
		result = reserve_copy(client, SANDBOX_ID_MARK, copy, err)
				 ?: sandbox_begin(client, copy, err);
		*array_push(client->arena, &ids) = copy->id;
	}
	result = result ?: session_fork(client->arena, &address, &ids, err);
	for (int i = 0; result == 0 && i < count; i++) {
		struct packet item = {};
		result = sandbox_begin(client, &copies[i], err)
				 ?: entry_write(client->arena, client->server, &copies[i], err);
		entry_describe(&copies[i], true, &item);
		answer_add_item(client, &item);
	}
	for (int i = 0; i < reserved; i++)
		conclude(client, &copies[i], result < 0);
	return result;
}

int order_snapshot(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	const char *name = packet_text(&client->order, FIELD_NAME);
	bool with_memory = !packet_number(&client->order, FIELD_FILES_ONLY);
	struct entry snapshot;

	if (name &&
	    (!*name || strlen(name) > MAX_NAME_BYTES || template_find(client->server, name)))
		return refuse(err, "name: expected up to %d bytes that are not a template's name",
			      MAX_NAME_BYTES);
	int result =
		reserve_copy(client, SNAPSHOT_ID_MARK, &snapshot, err)
			?: snapshot_take(client->arena, &address, snapshot.id, with_memory, err);
	snapshot.name = name;
	snapshot.source = address.id;
	snapshot.started_at = clock_wall_ms();
	snapshot.access_token = snapshot.traffic_token = NULL;
	result = result ?: entry_write(client->arena, client->server, &snapshot, err);
	entry_describe(&snapshot, false, &client->answer);
	conclude(client, &snapshot, result < 0);
	return result;
}

int snapshot_find(struct client *client, const char *name, struct entry *found, struct error *err)
{
	const string_list ids =
		entry_ids(client->arena, client->server, SNAPSHOT_ID_MARK, client->owner);

	for_each(id, ids) {
		auto_entry struct entry one = NO_ENTRY;
		if (entry_open(client->arena, client->server, *id, &one, err) < 0 ||
		    !text_is(one.owner, client->owner) ||
		    (!text_is(*id, name) && !text_is(one.name, name)) ||
		    (found->id && found->started_at > one.started_at))
			continue;
		entry_close(found);
		*found = one;
		one.dir = -1;
	}
	return found->id ? 0 : fail_saying(err, -ENOENT, "snapshot %.80s was not found", name);
}

/* A name stands for all that have it. */
int order_delete_snapshot(struct client *client, struct error *err)
{
	const char *name = packet_text(&client->order, FIELD_NAME) ?: "";

	for (bool has_deleted = false;; has_deleted = true) {
		auto_entry struct entry snapshot = NO_ENTRY;
		if (snapshot_find(client, name, &snapshot, err) < 0)
			return has_deleted ? 0 : err->code;
		if (entry_lock(client->arena, &snapshot, err) < 0 ||
		    entry_remove(client->arena, client->server, &snapshot, err) < 0)
			return err->code;
	}
}
