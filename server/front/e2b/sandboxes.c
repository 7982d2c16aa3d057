/* E2B's control plane: all that is done to one sandbox with a key. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/number.h"
#include "server/front/e2b/e2b.h"
#include "server/front/replicas.h"

struct auto_resume {
	bool enabled;
};

/* The keys of every body here. */
struct wishes {
	const char *template, *name;
	optional_u32 timeout, count;
	optional_bool memory, pauses_memory, has_internet;
	bool pauses;
	struct auto_resume resume;
	string_map variables, metadata;
	struct network_request *network;
};

STRUCT_SCHEMA(resume_schema, struct auto_resume) = {
	SCHEMA_FIELD(struct auto_resume, enabled, "enabled", schema_bool),
	{},
};

#define FIELD(...) SCHEMA_FIELD(struct wishes, __VA_ARGS__)
STRUCT_SCHEMA(wishes_schema, struct wishes) = {
	FIELD(template, "templateID", schema_string),
	FIELD(name, "name", schema_string),
	FIELD(timeout, "timeout", schema_optional_u32),
	FIELD(count, "count", schema_optional_u32),
	FIELD(memory, "memory", schema_optional_bool),
	FIELD(pauses, "autoPause", schema_bool),
	FIELD(pauses_memory, "autoPauseMemory", schema_optional_bool),
	FIELD(resume, "autoResume", resume_schema),
	FIELD(has_internet, "allow_internet_access", schema_optional_bool),
	FIELD(variables, "envVars", schema_string_map),
	FIELD(metadata, "metadata", schema_string_map),
	FIELD(network, "network", SCHEMA_POINTER(network_schema)),
	{"volumeMounts", 0, &unsupported_schema},
	{"mcp", 0, &unsupported_schema},
	{"iam", 0, &unsupported_schema},
	{},
};

static int read_wishes(struct http_request *request, struct wishes *wishes, struct packet *order,
		       struct error *err)
{
	*wishes = (struct wishes){};
	if (request_read_json(request, &wishes_schema, wishes, err) < 0)
		return err->code;
	const optional_bool memory = wishes->memory.set ? wishes->memory : wishes->pauses_memory;
	if (wishes->timeout.set)
		packet_add_number(order, FIELD_TIMEOUT, wishes->timeout.value * 1000LL);
	packet_add_number(order, FIELD_FILES_ONLY, memory.set && !memory.value);
	packet_add_number(order, FIELD_COUNT, wishes->count.set ? wishes->count.value : 1);
	packet_add_text(order, FIELD_NAME, wishes->name);
	return 0;
}

/* `answer` may be NULL. */
static int ask(struct http_request *request, enum order_kind kind, struct packet *answer,
	       struct error *err)
{
	auto_packet struct packet order = {kind};
	struct wishes wishes;

	if (read_wishes(request, &wishes, &order, err) < 0)
		return err->code;
	if (kind == ORDER_SET_TIMEOUT && !wishes.timeout.set)
		return refuse(err, "the request has no timeout");
	return request_ask(request, &order, answer, err);
}

static int create(struct http_request *request, struct error *err)
{
	const char *request_key = request_field(request, "Idempotency-Key");
	auto_packet struct packet order = {ORDER_CREATE}, answer = {};
	struct wishes wishes;

	if (read_wishes(request, &wishes, &order, err) < 0 ||
	    order_add_variables(&order, &wishes.variables, err) < 0 ||
	    order_add_network(&request->arena, &order, wishes.network, wishes.has_internet, err) <
		    0)
		return err->code;
	/* A second try has to reach the replica that the first did. */
	int home = replica_of(wishes.template);
	if (home < 0 && request_key)
		home = replica_for(request_key);
	if (replica_choose(request, home))
		return replica_pass_on(request, home, err);
	packet_add_text(&order, FIELD_TEMPLATE, wishes.template ?: "base");
	packet_add_text(&order, FIELD_REQUEST_KEY, request_key);
	packet_add_number(&order, FIELD_PAUSES_AT_END, wishes.pauses);
	packet_add_number(&order, FIELD_AUTO_RESUME, wishes.resume.enabled);
	for_each(pair, wishes.metadata) {
		packet_add_text(&order, FIELD_METADATA, pair->key);
		packet_add_text(&order, FIELD_METADATA, pair->value ?: "");
	}
	if (request_ask(request, &order, &answer, err) < 0)
		return replicas_try(request, err);
	return respond_json(request, MHD_HTTP_CREATED, sandbox_to_json(request, &answer));
}

static int describe(struct http_request *request, struct error *err)
{
	(void)err;
	return respond_json(request, MHD_HTTP_OK, detail_to_json(request, &request->hello));
}

static int resume(struct http_request *request, struct error *err)
{
	bool was_paused = packet_number(&request->hello, FIELD_IS_PAUSED);

	return ask(request, ORDER_RESUME, NULL, err)
		       ?: respond_json(request, was_paused ? MHD_HTTP_CREATED : MHD_HTTP_OK,
				       sandbox_to_json(request, &request->hello));
}

static int end(struct http_request *request, struct error *err)
{
	return ask(request, ORDER_KILL, NULL, err) ?: respond_empty(request, MHD_HTTP_NO_CONTENT);
}

static int change_timeout(struct http_request *request, struct error *err)
{
	return ask(request, ORDER_SET_TIMEOUT, NULL, err)
		       ?: respond_empty(request, MHD_HTTP_NO_CONTENT);
}

static int put_to_rest(struct http_request *request, struct error *err)
{
	return ask(request, ORDER_PAUSE, NULL, err) ?: respond_empty(request, MHD_HTTP_NO_CONTENT);
}

static int make_forks(struct http_request *request, struct error *err)
{
	struct arena *arena = &request->arena;
	struct json *list = json_add(arena, NULL, NULL, JSON_ARRAY);
	auto_packet struct packet answer = {};

	if (ask(request, ORDER_FORK, &answer, err) < 0)
		return err->code;
	const packet_array items = answer_items(arena, &answer);
	for_each(item, items)
		json_attach(list, NULL, rpc_wrap(arena, "sandbox", sandbox_to_json(request, item)));
	return respond_json(request, MHD_HTTP_CREATED, list);
}

static int save(struct http_request *request, struct error *err)
{
	auto_packet struct packet answer = {};

	return ask(request, ORDER_SNAPSHOT, &answer, err)
		       ?: respond_json(request, MHD_HTTP_CREATED,
				       snapshot_to_json(request, &answer));
}

static int discard(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_DELETE_SNAPSHOT};

	packet_add_text(&order, FIELD_NAME, request->argument);
	return request_ask(request, &order, NULL, err) < 0
		       ? replicas_try(request, err)
		       : respond_empty(request, MHD_HTTP_NO_CONTENT);
}

static int change_network(struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_SET_NETWORK};

	return read_network_update(request, &order, err)
		       ?: request_ask(request, &order, NULL, err)
		       ?: respond_empty(request, MHD_HTTP_NO_CONTENT);
}

static int read_bound(const struct http_request *request, const char *name, uint64_t *seconds,
		      struct error *err)
{
	const char *text = request_query(request, name);

	return text && parse_unsigned(text, INT32_MAX * 1000ULL, seconds) < 0
		       ? refuse(err, "%s is not a number of seconds", name)
		       : 0;
}

/* No history is kept, so there is one sample, unless the range leaves out the present. */
static int measure(struct http_request *request, struct error *err)
{
	const int64_t now = clock_wall_ms();
	struct arena *arena = &request->arena;
	struct json *list = json_add(arena, NULL, NULL, JSON_ARRAY);
	auto_packet struct packet use = {};
	const struct packet *limits = &request->hello;
	uint64_t start = 0, stop = INT32_MAX * 1000ULL;

	if (read_bound(request, "start", &start, err) < 0 ||
	    read_bound(request, "end", &stop, err) < 0 ||
	    request_ask(request, &(struct packet){ORDER_MEASURE}, &use, err) < 0)
		return err->code;
	/* The SDK rounds both. */
	if (now / 1000 + 1 < (int64_t)start || now / 1000 > (int64_t)stop + 1)
		return respond_json(request, MHD_HTTP_OK, list);
	struct json *sample = json_add(arena, list, NULL, JSON_OBJECT);
	int64_t cpus = MAX(1, howmany(packet_number(limits, FIELD_MILLICPUS), 1000));
	int permille = (int)MIN(1000, packet_number(&use, FIELD_CPU_PERMILLE) / cpus);
	json_add_text(arena, sample, "timestamp", time_to_text(arena, now * 1000000));
	json_add_signed(arena, sample, "timestampUnix", now / 1000);
	json_add_signed(arena, sample, "cpuCount", cpus);
	json_add_number(arena, sample, "cpuUsedPct",
			arena_printf(arena, "%d.%d", permille / 10, permille % 10));
	json_add_signed(arena, sample, "memUsed", packet_number(&use, FIELD_MEMORY_USED));
	json_add_signed(arena, sample, "memCache", packet_number(&use, FIELD_MEMORY_CACHED));
	json_add_signed(arena, sample, "memTotal", packet_number(limits, FIELD_MEMORY));
	json_add_signed(arena, sample, "diskUsed", packet_number(&use, FIELD_DISK_USED));
	json_add_signed(arena, sample, "diskTotal", packet_number(limits, FIELD_DISK));
	return respond_json(request, MHD_HTTP_OK, list);
}

const struct action create_sandbox = {create}, describe_sandbox = {describe},
		    connect_sandbox = {resume}, kill_sandbox = {end},
		    set_timeout = {change_timeout}, pause_sandbox = {put_to_rest},
		    fork_sandbox = {make_forks}, take_snapshot = {save},
		    delete_snapshot = {discard}, set_network = {change_network},
		    measure_sandbox = {measure};
