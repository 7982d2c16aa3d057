/* A sandbox's timeout, its pause and its end. */
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "server/broker/network.h"
#include "server/broker/worker.h"

#define DEFAULT_TIMEOUT_MS 300000
#define DEATH_WITHIN_MS 30000

int sandbox_set_timeout(struct entry *entry, const struct packet *order, struct error *err)
{
	bool is_given = packet_text(order, FIELD_TIMEOUT);
	int64_t now = clock_wall_ms(), timeout = packet_number(order, FIELD_TIMEOUT);
	int64_t usual = packet_number(order, FIELD_USUAL_TIMEOUT);
	int64_t latest =
		entry->lifetime_ms ? entry->started_at + (int64_t)entry->lifetime_ms : NEVER_MS;

	if (timeout < 0)
		return refuse(err, "timeout: it is negative");
	if (entry->lifetime_ms && (uint64_t)timeout > entry->lifetime_ms)
		return fail_saying(err, -EACCES,
				   "timeout: template %s gives a sandbox a lifetime of %ju seconds",
				   entry->template, (uintmax_t)entry->lifetime_ms / 1000);
	if (!is_given)
		timeout = usual > 0 ? usual : DEFAULT_TIMEOUT_MS;
	entry->ends_at = now + MIN(timeout, latest - now);
	return 0;
}

/* Its next use starts it again, on its disk. */
static int end_processes(struct container *container, struct error *err)
{
	auto_close int init = process_open(&container->record.init);

	if (!session_can_keep_disk(container))
		return refuse(err,
			      "this sandbox has its files in memory, so it keeps both or neither");
	container_note_ending(container, NULL, "its memory was not to be kept");
	if (container_status(container) != STATUS_STOPPED &&
	    container_kill(container, SIGKILL, true, err) < 0)
		return err->code;
	if (init >= 0 && wait_readable(init, clock_now_ms() + DEATH_WITHIN_MS) < 0)
		return fail(err, -ETIMEDOUT, "end the processes of %s", container->id);
	return 0;
}

/* One that a reboot has left on disk is paused as well as it can be. */
static int put_to_rest(struct arena *arena, const struct server *server, const char *id,
		       bool files_only, struct error *err)
{
	const struct session_address address = entry_address(server, id);
	auto_container struct container container = NO_CONTAINER;
	int result = container_open(arena, address.root, id, LOCK_EXCLUSIVE, &container, err);

	if (files_only)
		return session_reopen_after_reboot(&address, LOCK_EXCLUSIVE, &container, result,
						   err)
			       ?: end_processes(&container, err);
	if (result < 0 || container_status(&container) != STATUS_RUNNING)
		return result == -ENOENT ? 0 : result;
	return container_pause(&container, PAUSE_AS_FITS, address.criu, err);
}

int sandbox_pause(struct arena *arena, const struct server *server, struct entry *entry,
		  bool files_only, struct error *err)
{
	entry->is_paused = true;
	if (entry_write(arena, server, entry, err) < 0)
		return err->code;
	entry_end_uses(entry, END_OF_USE_SIGNAL);
	int result = put_to_rest(arena, server, entry->id, files_only, err);
	if (result == 0) {
		sync_at(entry->dir, ENTRY_FILE);
		return 0;
	}
	entry->is_paused = false;
	entry_write(arena, server, entry, &(struct error){});
	return result;
}

int sandbox_resume(struct client *client, const struct packet *order, struct error *err)
{
	const struct session_address address = client_address(client);
	auto_session struct session session = NO_SESSION;
	struct entry *entry = &client->entry;
	const struct entry before = *entry;

	if (sandbox_set_timeout(entry, order, err) < 0)
		return err->code;
	if (!before.is_paused && entry->ends_at <= before.ends_at) {
		*entry = before;
		return 0;
	}
	if (before.is_paused &&
	    ((packet_number(order, FIELD_FILES_ONLY) &&
	      put_to_rest(client->arena, client->server, entry->id, true, err) < 0) ||
	     session_enter(client->arena, &address, LOCK_SHARED, &session, err) < 0))
		return err->code;
	entry->is_paused = false;
	if (before.is_paused)
		entry_put_off_idleness(entry);
	return entry_write(client->arena, client->server, entry, err);
}

/* Each order below ends with this. */
static int unlock(struct client *client, int result)
{
	entry_unlock(&client->entry);
	return result;
}

static int lock(struct client *client, struct error *err)
{
	return entry_lock(client->arena, &client->entry, err);
}

/* Or it would be among the users that it ends. */
static int lock_unused(struct client *client, struct error *err)
{
	session_leave(&client->session);
	close_fd(&client->used);
	return lock(client, err);
}

int order_kill(struct client *client, struct error *err)
{
	return unlock(client,
		      lock_unused(client, err)
			      ?: entry_remove(client->arena, client->server, &client->entry, err));
}

int order_set_timeout(struct client *client, struct error *err)
{
	return unlock(client, lock(client, err)
				      ?: sandbox_set_timeout(&client->entry, &client->order, err)
				      ?: entry_write(client->arena, client->server, &client->entry, err));
}

int order_resume(struct client *client, struct error *err)
{
	return unlock(client, lock(client, err) ?: sandbox_resume(client, &client->order, err));
}

int order_pause(struct client *client, struct error *err)
{
	struct entry *entry = &client->entry;
	int result = lock_unused(client, err);

	if (result == 0 && entry->is_paused)
		result = fail_saying(err, -EALREADY, "sandbox %s is paused already", entry->id);
	return unlock(client,
		      result
			      ?: sandbox_pause(client->arena, client->server, entry,
					       packet_number(&client->order, FIELD_FILES_ONLY),
					       err));
}

static int change_network(struct client *client, struct error *err)
{
	const struct server *server = client->server;
	struct entry *entry = &client->entry;
	const struct network_wish before = entry->network;
	struct arena *arena = client->arena;
	struct egress_plan plan;

	if (network_read_wish(arena, server, &client->order, entry, err) < 0 ||
	    network_plan(arena, server, entry, &plan, err) < 0) {
		entry->network = before;
		headers_let_go(arena, server, entry);
		return err->code;
	}
	/* After a failure here, the session may name the files of either. */
	if (network_apply(arena, server, entry, &plan, err) < 0 ||
	    entry_write(arena, server, entry, err) < 0)
		return err->code;
	headers_let_go(arena, server, entry);
	return 0;
}

int order_set_network(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	auto_session struct session session = NO_SESSION;

	/* The wait for calls under way comes before the lock, or it would hold up a kill. */
	if (session_enter(client->arena, &address, LOCK_EXCLUSIVE, &session, err) < 0)
		return err->code;
	session_leave(&session);
	return unlock(client, lock(client, err) ?: change_network(client, err));
}
