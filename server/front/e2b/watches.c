/* Watching a folder, as a stream or by asking. Either way a job runs the watch tool. */
#include <signal.h>

#include "base/clock.h"
#include "sandbox/call/verdict.h"
#include "sandbox/root/root.h"
#include "sandbox/stream/options.h"
#include "server/front/e2b/e2b.h"
#include "server/front/file_tool.h"

/* Of a watcher that is asked. It has one reader, over many requests. */
#define WATCHERS_BOOKMARK 1
#define READY_WITHIN_MS 120000
#define MAX_EVENTS 100000

struct watch_message {
	const char *path, *watcher;
	bool is_recursive, with_entries;
};

#define FIELD(...) SCHEMA_FIELD(struct watch_message, __VA_ARGS__)
STRUCT_SCHEMA(message_schema, struct watch_message) = {
	FIELD(path, "path", schema_string),
	FIELD(watcher, "watcherId", schema_string),
	FIELD(is_recursive, "recursive", schema_bool),
	FIELD(with_entries, "includeEntry", schema_bool),
	{},
};

struct watching {
	const char *path, *job;
	struct output output;
	struct packet packet;
	bool has_started;
};

static int end_job(struct link *link, const char *job, struct error *err)
{
	auto_packet struct packet order = {ORDER_SIGNAL_JOB};

	packet_add_text(&order, FIELD_JOB, job);
	packet_add_number(&order, FIELD_SIGNAL, SIGKILL);
	return link_ask(link, &order, NULL, err);
}

static void release(void *state)
{
	struct watching *watching = state;

	output_close(&watching->output);
	packet_release(&watching->packet);
}

static int read_job(struct http_request *request, const char *job, uint32_t bookmark, bool follows,
		    struct packet *order, struct error *err)
{
	struct watching *watching = request_make_state(request, sizeof(*watching), release);

	watching->job = job;
	watching->path = "the folder that is watched";
	packet_add_text(order, FIELD_JOB, job);
	packet_add_number(order, FIELD_BOOKMARK, bookmark);
	packet_add_number(order, FIELD_FOLLOWS, follows);
	return output_open(&watching->output, &request->link, order, err);
}

/* Returns 0 with a packet, OUTPUT_NOTHING or OUTPUT_END. */
static int next_packet(struct http_request *request, int64_t deadline, struct error *err)
{
	struct watching *watching = request->state;

	for (;;) {
		int result = packet_take(&watching->output.bytes[0], FILE_PACKET_MAX_BYTES,
					 &watching->packet);
		if (result < 0 || (result && watching->packet.kind < 0))
			return file_fail(result < 0 ? -EOVERFLOW : watching->packet.kind,
					 watching->path, err);
		if (result)
			return 0;
		watching->output.bytes[1].size = 0;
		result = output_read(&watching->output, &request->link, deadline, err);
		if (result < 0 || result >= OUTPUT_NOTHING)
			return result;
	}
}

static int fail_at_end(struct http_request *request, struct error *err)
{
	auto_packet struct packet answer = {};

	if (link_receive(&request->link, &answer, NULL, err) < 0)
		return err->code;
	return fail_saying(
		err, packet_number(&answer, FIELD_STATUS) == VERDICT_TIMEOUT ? -ETIMEDOUT : -EIO,
		"the watch has ended");
}

/* Returns once the tool misses no change. A stream's job ends with its reader. */
static int start(struct http_request *request, const struct watch_message *message, bool is_stream,
		 struct error *err)
{
	auto_packet struct packet order = {ORDER_START_JOB}, job = {}, reading = {ORDER_READ_JOB};
	const char *const words[] = {
		SANDBOX_INIT, WATCH_TOOL, rpc_path(request, message->path ?: ""),
		arena_printf(&request->arena, "-%s%s", message->is_recursive ? WATCH_RECURSIVE : "",
			     message->with_entries ? WATCH_WITH_ENTRIES : "")};

	for_each_in_array(word, words)
		packet_add_text(&order, FIELD_WORD, *word);
	packet_add_text(&order, FIELD_USER, rpc_user(request));
	packet_add_number(&order, FIELD_BOOKMARK, WATCHERS_BOOKMARK);
	packet_add_number(&order, FIELD_TIMEOUT, is_stream ? rpc_timeout(request) : 0);
	packet_add_number(&order, FIELD_IS_PASSING, is_stream);
	packet_add_number(&reading, FIELD_IS_PASSING, is_stream);
	if (request_ask(request, &order, &job, err) < 0 ||
	    read_job(request, arena_string(&request->arena, packet_text(&job, FIELD_JOB) ?: ""),
		     is_stream ? WATCHERS_BOOKMARK : 0, true, &reading, err) < 0)
		return err->code;
	((struct watching *)request->state)->path = words[2];
	int result = next_packet(request, clock_now_ms() + READY_WITHIN_MS, err);
	if (result == OUTPUT_NOTHING)
		return fail_saying(err, -ETIMEDOUT, "the watch has not begun");
	return result == OUTPUT_END ? fail_at_end(request, err) : result;
}

static struct json *event_to_json(struct arena *arena, const struct packet *packet)
{
	static const char *const types[CHANGE_KINDS] = {"CREATE", "WRITE", "REMOVE", "RENAME",
							"CHMOD"};
	struct json *event = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_text(arena, event, "name",
		      arena_string(arena, packet_text(packet, FILE_NAME) ?: ""));
	json_add_text(
		arena, event, "type",
		arena_printf(arena, "EVENT_TYPE_%s",
			     types[(uint64_t)packet_number(packet, FILE_CHANGE) % CHANGE_KINDS]));
	if (packet_text(packet, FILE_PATH))
		json_attach(event, "entry", entry_to_json(arena, packet));
	return event;
}

static int produce(struct http_request *request, struct buffer *out)
{
	struct watching *watching = request->state;
	auto_arena struct arena arena = {};
	struct error err;
	int result = watching->has_started ? next_packet(request, rpc_next_ping(request), &err) : 0;

	if (result < 0 || (result == OUTPUT_END && fail_at_end(request, &err) < 0))
		return rpc_end_stream(out, &err);
	if (result == OUTPUT_NOTHING || !watching->has_started)
		envelope_add(out, 0, rpc_wrap(&arena, result ? "keepalive" : "start", NULL));
	else
		envelope_add(
			out, 0,
			rpc_wrap(&arena, "filesystem", event_to_json(&arena, &watching->packet)));
	watching->has_started = true;
	return 1;
}

static int stream(struct http_request *request, struct error *err)
{
	struct watch_message message = {};

	if (rpc_read_envelope(request, &message_schema, &message, err) < 0 ||
	    start(request, &message, true, err) < 0)
		return rpc_fail_stream(request, err);
	return rpc_respond_stream(request, produce);
}

static int create(struct http_request *request, struct error *err)
{
	struct watch_message message = {};

	if (request_read_json(request, &message_schema, &message, err) < 0 ||
	    start(request, &message, false, err) < 0)
		return err->code;
	const struct watching *watching = request->state;
	return rpc_respond(request, "watcherId",
			   json_add_text(&request->arena, NULL, NULL, watching->job));
}

/* Fails unless it runs. */
static int find(struct http_request *request, const char **job, struct error *err)
{
	auto_packet struct packet order = {ORDER_CONTROL_JOB};
	struct watch_message message = {.watcher = ""};

	if (request_read_json(request, &message_schema, &message, err) < 0)
		return err->code;
	packet_add_text(&order, FIELD_JOB, *job = message.watcher);
	packet_add_number(&order, FIELD_ACTION, JOB_MARK);
	packet_add_number(&order, FIELD_BOOKMARK, WATCHERS_BOOKMARK);
	int result = request_ask(request, &order, NULL, err);
	return result == -ENOENT || result == -EINVAL
		       ? fail_saying(err, -ENOENT, "there is no watcher %.64s", *job)
		       : result;
}

static int collect(struct http_request *request, struct error *err)
{
	struct json *events = json_add(&request->arena, NULL, NULL, JSON_ARRAY);
	auto_packet struct packet order = {ORDER_READ_JOB};
	const char *job = NULL;
	int result = find(request, &job, err)
			     ?: read_job(request, job, WATCHERS_BOOKMARK, false, &order, err);

	for (int i = 0; result == 0 && i < MAX_EVENTS; i++) {
		const struct packet *packet = &((struct watching *)request->state)->packet;
		result = next_packet(request, NO_DEADLINE, err);
		if (result == 0 && packet->kind == FILE_EVENT)
			json_attach(events, NULL, event_to_json(&request->arena, packet));
	}
	return result < 0 ? result : rpc_respond(request, "events", events);
}

static int stop(struct http_request *request, struct error *err)
{
	const char *job = NULL;

	return find(request, &job, err) ?: end_job(&request->link, job, err) ?: rpc_respond(request, NULL, NULL);
}

const struct action watch_folder = {stream}, create_watcher = {create}, read_watcher = {collect},
		    remove_watcher = {stop};
