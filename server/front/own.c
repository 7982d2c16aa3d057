/* The routes that E2B does not have: one cell in a fresh sandbox, and the metrics. */
#include "server/front/e2b/e2b.h"
#include "server/front/replicas.h"

/* It ends with its cell, unless the server is killed first. */
#define KEPT_AT_MOST_MS 3600000

struct cell {
	const char *code, *template;
};

STRUCT_SCHEMA(cell_schema, struct cell) = {
	SCHEMA_FIELD(struct cell, code, "code", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct cell, template, "template", schema_string),
	{},
};

static int execute(struct http_request *request, struct error *err)
{
	auto_packet struct packet create = {ORDER_CREATE}, call = {ORDER_CALL}, answer = {};
	struct cell cell = {.template = "code-interpreter-v1"};
	struct buffer verdict = {};

	if (request_read_json(request, &cell_schema, &cell, err) < 0)
		return err->code;
	packet_add_text(&create, FIELD_TEMPLATE, cell.template);
	packet_add_number(&create, FIELD_IS_PASSING, true);
	packet_add_number(&create, FIELD_USUAL_TIMEOUT, KEPT_AT_MOST_MS);
	if (request_ask(request, &create, NULL, err) < 0)
		return replicas_try(request, err);
	packet_add_text(&call, FIELD_CODE, cell.code);
	packet_add_number(&call, FIELD_WANTS_VERDICT, true);
	if (request_ask(request, &call, &answer, err) < 0)
		return err->code;
	verdict.bytes = (char *)packet_bytes(&answer, FIELD_VERDICT, &verdict.size);
	return respond_bytes(request, MHD_HTTP_OK, "application/json", &verdict);
}

static void declare(struct buffer *text, const char *name, const char *type, const char *help)
{
	buffer_printf(text, "# HELP runcage_server_%s %s\n# TYPE runcage_server_%s %s\n", name,
		      help, name, type);
}

static void add_number(struct buffer *text, const char *name, const char *type, const char *help,
		       uint64_t value)
{
	declare(text, name, type, help);
	buffer_printf(text, "runcage_server_%s %ju\n", name, (uintmax_t)value);
}

/* Of this replica. Sandboxes are counted for the key that asks, like all that it can see. */
static int show(struct http_request *request, struct error *err)
{
	static const char *const states[] = {"running", "idle", "paused"};
	auto_packet struct packet answer = {};
	auto_buffer struct buffer text = {};
	size_t counts[COUNT_OF(states)] = {};

	if (request_ask(request, &(struct packet){ORDER_LIST}, &answer, err) < 0)
		return err->code;
	const packet_array items = answer_items(&request->arena, &answer);
	for_each(item, items)
		counts[packet_number(item, FIELD_IS_PAUSED)
			       ? 2
			       : packet_number(item, FIELD_IS_ASLEEP) != 0]++;
	declare(&text, "sandboxes", "gauge", "The sandboxes of this key.");
	for (size_t i = 0; i < COUNT_OF(states); i++)
		buffer_printf(&text, "runcage_server_sandboxes{state=\"%s\"} %zu\n", states[i],
			      counts[i]);
	add_number(&text, "quota", "gauge", "The most sandboxes and snapshots of one key.",
		   packet_number(&answer, FIELD_COUNT));
	add_number(&text, "connections", "gauge", "Open connections.", counters.connections);
	add_number(&text, "forwarded_total", "counter", "Requests to other replicas.",
		   counters.forwarded);
	declare(&text, "responses_total", "counter", "Responses, by the class of their status.");
	for (size_t i = 1; i < COUNT_OF(counters.answers); i++)
		buffer_printf(&text, "runcage_server_responses_total{class=\"%zuxx\"} %ju\n", i,
			      (uintmax_t)counters.answers[i]);
	return respond_bytes(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
			     &text);
}

const struct action execute_once = {execute, .limit = MAX_CODE_BYTES}, show_metrics = {show};
