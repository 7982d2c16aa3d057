#include "server/broker/worker.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/title.h"
#include "cli/output.h"

#define HELLO_WITHIN_MS 60000

static int order_ping(struct client *client, struct error *err)
{
	(void)client, (void)err;
	return 0;
}

enum subject {
	OF_OWNER,
	OF_SANDBOX,
	/* It keeps the sandbox awake, and ends when that is paused or killed. */
	USES_SANDBOX,
};

/* All that the front can ask for. */
static const struct order_rule {
	order_handler *handle;
	enum access access;
	enum subject subject;
} rules[ORDER_KINDS] = {
	[ORDER_HELLO] = {order_hello},
	[ORDER_DIAL_PEER] = {order_dial_peer},
	[ORDER_CREATE] = {order_create, ACCESS_KEY},
	[ORDER_LIST] = {order_list, ACCESS_KEY},
	[ORDER_LIST_SNAPSHOTS] = {order_list_snapshots, ACCESS_KEY},
	[ORDER_DELETE_SNAPSHOT] = {order_delete_snapshot, ACCESS_KEY},
	[ORDER_KILL] = {order_kill, ACCESS_KEY, OF_SANDBOX},
	[ORDER_SET_TIMEOUT] = {order_set_timeout, ACCESS_KEY, OF_SANDBOX},
	[ORDER_RESUME] = {order_resume, ACCESS_KEY, OF_SANDBOX},
	[ORDER_PAUSE] = {order_pause, ACCESS_KEY, OF_SANDBOX},
	[ORDER_MEASURE] = {order_measure, ACCESS_KEY, OF_SANDBOX},
	[ORDER_PING] = {order_ping, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_FORK] = {order_fork, ACCESS_KEY, USES_SANDBOX},
	[ORDER_SNAPSHOT] = {order_snapshot, ACCESS_KEY, USES_SANDBOX},
	[ORDER_SET_NETWORK] = {order_set_network, ACCESS_KEY, USES_SANDBOX},
	[ORDER_CALL] = {order_call, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_START_JOB] = {order_start_job, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_READ_JOB] = {order_read_job, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_CONTROL_JOB] = {order_control_job, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_SIGNAL_JOB] = {order_signal_job, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_LIST_JOBS] = {order_list_jobs, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_OPEN_FILES] = {order_open_files, ACCESS_SANDBOX, USES_SANDBOX},
	[ORDER_OPEN_PORT] = {order_open_port, ACCESS_PORTS, USES_SANDBOX},
	[ORDER_LIST_CONTEXTS] = {order_list_contexts, ACCESS_CONTEXTS, USES_SANDBOX},
	[ORDER_ADD_CONTEXT] = {order_add_context, ACCESS_CONTEXTS, USES_SANDBOX},
	[ORDER_RESTART_CONTEXT] = {order_restart_context, ACCESS_CONTEXTS, USES_SANDBOX},
	[ORDER_REMOVE_CONTEXT] = {order_remove_context, ACCESS_CONTEXTS, USES_SANDBOX},
};

void answer_add_item(struct client *client, struct packet *item)
{
	packet_add(&client->answer, FIELD_ITEM, buffer_text(&item->body), item->body.size);
	packet_release(item);
}

static void mark_used(const struct client *client)
{
	if (client->used >= 0)
		entry_put_off_idleness(&client->entry);
}

/* The lock comes before the look, so a pause either is seen here or finds this worker. */
static int begin_use(struct client *client, struct error *err)
{
	struct entry *entry = &client->entry;

	if (client->used >= 0 || client->server->only)
		return 0;
	for (;;) {
		auto_close int used = open_at(entry->dir, USED_FILE, O_RDONLY);
		if (used < 0 || fcntl(used, F_SETLK, &(struct flock){F_RDLCK}) < 0)
			return entry_fail_missing(entry->id, err);
		if (entry_read(client->arena, entry, err) < 0)
			return err->code;
		if (!entry->is_paused) {
			client->used = take_fd(&used);
			mark_used(client);
			return 0;
		}
		close_fd(&used);
		if (!entry->resumes_itself)
			return fail_saying(err, NO_SUCH_SANDBOX,
					   "a running sandbox %s was not found: it is paused",
					   entry->id);
		int result = entry_lock(client->arena, entry, err)
				     ?: sandbox_resume(client, &(struct packet){}, err);
		entry_unlock(entry);
		if (result < 0)
			return result;
	}
}

static int carry_out(struct client *client, struct error *err)
{
	const unsigned kind = client->order.kind;
	const struct order_rule *rule = &rules[kind < ORDER_KINDS ? kind : 0];
	struct entry *entry = &client->entry;

	if (kind >= ORDER_KINDS || (rule->subject != OF_OWNER && !entry->id))
		return refuse(err, "the order names no sandbox");
	if (client->access < rule->access && !(client->is_signed && kind == ORDER_OPEN_FILES))
		return fail_saying(err, NOT_AUTHENTICATED,
				   "these credentials are not good for that");
	int result = (rule->subject == USES_SANDBOX ? begin_use(client, err) : 0)
			     ?: rule->handle(client, err);
	if (result == 0 || result == NO_SUCH_SANDBOX || rule->subject == OF_OWNER ||
	    client->server->only)
		return result;
	/* Whatever has failed, that is then the cause. */
	if (faccessat(entry->dir, ENTRY_FILE, F_OK, 0) < 0 ||
	    !entry_is_alive(client->arena, client->server, entry, NULL))
		return entry_fail_missing(entry->id, err);
	return result;
}

static int answer(struct client *client)
{
	struct error err = {};
	int result = carry_out(client, &err);

	if (result < 0) {
		packet_release(&client->answer);
		client->answer.kind = result;
		packet_add_text(&client->answer, FIELD_MESSAGE, err.message);
	}
	if (result == -EIO)
		log_error(err.message);
	fd_list_close(&client->received);
	result = packet_send(client->socket, &client->answer,
			     &(struct fd_list){{client->sent}, client->sent >= 0});
	close_fd(&client->sent);
	packet_release(&client->answer);
	client->answer.kind = ANSWER_DONE;
	return result;
}

static int front_socket;

static void hang_up(int signal)
{
	(void)signal;
	shutdown(front_socket, SHUT_RDWR);
}

void worker_serve(const struct server *server, int socket)
{
	auto_arena struct arena arena = {};
	struct client client = {
		server,	   &arena, socket, .entry = NO_ENTRY, .used = -1, .session = NO_SESSION,
		.sent = -1};
	int64_t deadline = clock_now_ms() + HELLO_WITHIN_MS;
	struct error err;

	title_set("runcage-worker");
	front_socket = socket;
	signal(END_OF_USE_SIGNAL, hang_up);
	/* After the first order, the wait is for the client, which the front bounds. */
	while (packet_receive(socket, ORDER_MAX_BYTES, deadline, &client.order, &client.received) ==
		       0 &&
	       answer(&client) == 0)
		deadline = NO_DEADLINE;
	session_leave(&client.session);
	mark_used(&client);
	close_fd(&client.used);
	if (client.removes_at_end && entry_lock(&arena, &client.entry, &err) == 0 &&
	    entry_remove(&arena, server, &client.entry, &err) < 0)
		log_error(err.message);
}
