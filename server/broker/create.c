/* New sandboxes, from a template or a snapshot, and the list of those that are there. */
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/output.h"
#include "cli/session.h"
#include "server/broker/network.h"
#include "server/broker/worker.h"

#define TOKEN_DIGITS 48
#define MAX_METADATA_BYTES (32 << 10)
#define MAX_VARIABLE_BYTES (512 << 10)
#define TURNS_FILE "turns"
#define CREATES_PER_CORE 4

int sandbox_begin(struct client *client, struct entry *entry, struct error *err)
{
	struct arena *arena = client->arena;

	entry->access_token =
		arena_printf(arena, TOKEN_PREFIX "%s", random_hex(arena, TOKEN_DIGITS));
	entry->traffic_token =
		arena_printf(arena, TOKEN_PREFIX "%s", random_hex(arena, TOKEN_DIGITS));
	entry->started_at = clock_wall_ms();
	return sandbox_set_timeout(entry, &client->order, err);
}

static size_t size_of(const string_list *list)
{
	size_t size = 0;

	for_each(text, *list)
		size += strlen(*text) + 1;
	return size;
}

/* `entry` starts as the snapshot's, if there is one. */
static int take_wishes(struct client *client, const struct template *template, struct entry *entry,
		       struct error *err)
{
	const struct packet *order = &client->order;
	const string_list variables = packet_list(client->arena, order, FIELD_VARIABLE);
	const char *request_key = packet_text(order, FIELD_REQUEST_KEY);

	if (!entry->template) {
		entry->template = template->name;
		entry->millicpus = template->profile.limits.millicpus;
		entry->memory = template->profile.limits.memory;
		entry->disk = template->limits.disk;
		entry->lifetime_ms = template->options->session.lifetime.value;
	}
	entry->id = entry_new_id(client->arena, client->server, SANDBOX_ID_MARK, client->owner,
				 request_key);
	entry->owner = client->owner;
	entry->name = entry->source = NULL;
	entry->idle_ms = template->idle_ms;
	entry->call_timeout_ms = template->limits.timeout_ms;
	entry->pauses_at_end = packet_number(order, FIELD_PAUSES_AT_END);
	entry->pauses_files_only = packet_number(order, FIELD_FILES_ONLY);
	entry->resumes_itself = packet_number(order, FIELD_AUTO_RESUME);
	entry->is_public = packet_number(order, FIELD_IS_PUBLIC);
	entry->metadata = packet_list(client->arena, order, FIELD_METADATA);
	if (size_of(&entry->metadata) > MAX_METADATA_BYTES ||
	    size_of(&variables) + size_of(&entry->variables) > MAX_VARIABLE_BYTES ||
	    variables.count > MAX_VARIABLES)
		return fail_saying(err, -EFBIG,
				   "a sandbox takes 32K of metadata, and 512K of "
				   "variables");
	for_each(variable, variables) {
		if (!strchr(*variable, '=') || **variable == '=')
			return refuse(err, "envVars: a variable has no name");
		variables_set(client->arena, &entry->variables, *variable);
	}
	if (entry->pauses_files_only && !sandbox_is_on_disk(&template->options->session.sandbox))
		return refuse(err, "template %s has its files in memory, so a pause keeps both",
			      template->name);
	return sandbox_begin(client, entry, err);
}

static int open_session(struct client *client, const struct template *template,
			const char *snapshot, const char *id, struct error *err)
{
	struct session_options from_snapshot = {.snapshot = snapshot};
	struct invocation call = {client->arena, client->server->call->global,
				  snapshot ? &from_snapshot : &template->options->session};
	struct sandbox_request request = sandbox_request_for(&call);
	struct pool pool = pool_named(&call, template->pool);

	request.create.id = id;
	request.progress = pool.terminal = 0;
	pool.progress = NULL;
	int result = template->pool && !snapshot ? pool_claim(&pool, id, (const int[]){-1, -1}, err)
						 : session_open(call.arena, &request, call.options,
								call.global->criu, err);
	/* But for an approver's no, it is the operator who has to see to it. */
	if (result < 0 && result != -EACCES)
		err->code = -EIO;
	return result < 0 ? fail_within(err, "template %s", template->name) : 0;
}

static bool has_network_wish(const struct packet *order)
{
	return packet_number(order, FIELD_HAS_ALLOW_LIST) ||
	       packet_number(order, FIELD_NO_INTERNET) || packet_text(order, FIELD_DENY) ||
	       packet_text(order, FIELD_RULE_HOST);
}

static int make(struct client *client, const struct template *template, const char *snapshot,
		struct error *err)
{
	const struct server *server = client->server;
	bool has_wish = has_network_wish(&client->order);
	/* The operator's own snapshot has whatever hosts it was taken with. */
	bool is_checked = has_wish || (snapshot && !template->options->session.snapshot);
	struct entry *entry = &client->entry;
	struct arena *arena = client->arena;
	struct egress_plan plan;

	if ((has_wish && network_read_wish(arena, server, &client->order, entry, err) < 0) ||
	    (is_checked && network_plan(arena, server, entry, &plan, err) < 0) ||
	    open_session(client, template, snapshot, entry->id, err) < 0 ||
	    (is_checked && network_apply(arena, server, entry, &plan, err) < 0))
		return err->code;
	/* Its time starts once it is there. */
	return sandbox_begin(client, entry, err) ?: entry_write(arena, server, entry, err);
}

/* Returns 1 if an earlier request with the same key has made it, or else reserves it. */
static int reserve(struct client *client, struct error *err)
{
	struct entry *entry = &client->entry;
	struct arena *arena = client->arena;
	int result = entry_reserve(arena, client->server, entry, err);
	auto_entry struct entry earlier = NO_ENTRY;

	if (result != -EEXIST)
		return result;
	entry_open(arena, client->server, entry->id, &earlier, err);
	result = earlier.dir < 0 ? NO_SUCH_SANDBOX : entry_lock(arena, &earlier, err);
	if (result == 0 && entry_is_alive(arena, client->server, &earlier, NULL)) {
		*entry = earlier;
		earlier.dir = -1;
		return sandbox_resume(client, &client->order, err) ?: 1;
	}
	if ((result < 0 && result != NO_SUCH_SANDBOX) ||
	    (is_open_on(earlier.dir, entry_path(arena, client->server, entry->id)) &&
	     entry_remove(arena, client->server, &earlier, err) < 0))
		return err->code;
	entry_close(&earlier);
	return reserve(client, err);
}

static int create(struct client *client, struct error *err)
{
	const char *name = packet_text(&client->order, FIELD_TEMPLATE) ?: "";
	const struct template *template = template_find(client->server, name);
	auto_entry struct entry snapshot = NO_ENTRY;
	struct entry *entry = &client->entry;
	struct error later;

	if (!template && snapshot_find(client, name, &snapshot, err) < 0)
		return fail_saying(err, -ENOENT, "template %.80s was not found", name);
	if (!template && !(template = template_find(client->server, snapshot.template)))
		return refuse(err, "its template %s is no longer there", snapshot.template);
	*entry = snapshot;
	entry->dir = -1;
	int result = take_wishes(client, template, entry, err) ?: reserve(client, err);
	if (result != 0)
		return result < 0 ? result : 0;
	if (make(client, template, snapshot.id, err) == 0)
		return 0;
	if (entry_remove(client->arena, client->server, entry, &later) < 0)
		log_error(later.message);
	return err->code;
}

/*
 * More creates at once would take more memory, and no less time. Each key has turns of its own,
 * which are bytes of one file. Returns the lock, which no fork inherits.
 */
static int wait_for_turn(const struct client *client, struct error *err)
{
	const struct server *server = client->server;
	const int count = CREATES_PER_CORE * get_nprocs();
	const off_t first = (off_t)keys_find(server, client->owner) * count;
	auto_close int turns =
		open_at(AT_FDCWD, arena_printf(client->arena, "%s/" TURNS_FILE, server->folder),
			O_WRONLY | O_CREAT);
	int result = -EAGAIN;

	for (int i = 0; turns >= 0 && result < 0 && i <= count; i++) {
		struct flock turn = {F_WRLCK, .l_start = first + (getpid() + i) % count,
				     .l_len = 1};
		result = or_errno(fcntl(turns, i < count ? F_SETLK : F_SETLKW, &turn));
	}
	if (result < 0)
		return fail(err, turns < 0 ? turns : result, "wait for a turn to create");
	/* The front sends nothing meanwhile, so it has closed the socket. */
	if (wait_readable(client->socket, 0) == 0)
		return fail_saying(err, -ECANCELED, "the client has hung up");
	return take_fd(&turns);
}

int order_create(struct client *client, struct error *err)
{
	struct entry *entry = &client->entry;

	if (entry->id)
		return refuse(err, "the request has a sandbox already");
	auto_close int turn = wait_for_turn(client, err);
	if (turn < 0 || create(client, err) < 0) {
		entry_close(entry);
		*entry = (struct entry)NO_ENTRY;
		return err->code;
	}
	entry_unlock(entry);
	client->removes_at_end = packet_number(&client->order, FIELD_IS_PASSING);
	entry_describe(entry, true, &client->answer);
	return 0;
}

static int list(struct client *client, char mark)
{
	const string_list ids = entry_ids(client->arena, client->server, mark, client->owner);

	for_each(id, ids) {
		auto_arena struct arena scratch = {};
		auto_entry struct entry entry = NO_ENTRY;
		struct packet item = {};
		bool is_asleep = false;
		if (entry_open(&scratch, client->server, *id, &entry, &(struct error){}) < 0 ||
		    !text_is(entry.owner, client->owner) ||
		    !entry_is_alive(&scratch, client->server, &entry, &is_asleep))
			continue;
		entry_describe(&entry, false, &item);
		packet_add_number(&item, FIELD_IS_ASLEEP, is_asleep);
		answer_add_item(client, &item);
	}
	packet_add_number(&client->answer, FIELD_COUNT, (int64_t)client->server->quota);
	return 0;
}

int order_list(struct client *client, struct error *err)
{
	(void)err;
	return list(client, SANDBOX_ID_MARK);
}

int order_list_snapshots(struct client *client, struct error *err)
{
	(void)err;
	return list(client, SNAPSHOT_ID_MARK);
}
