/* E2B's network options, as an order has them. What cannot be done is refused by name. */
#include "server/front/e2b/e2b.h"
#include "server/front/parse/response.h"
#include "spec/injected_headers.h"

struct transform {
	string_map headers;
};

struct rule {
	struct transform transform;
};

struct host_rules {
	const char *key;
	ARRAY(struct rule) value;
};

struct network_request {
	string_list *allow;
	string_list deny;
	ARRAY(struct host_rules) rules;
	bool is_public;
	optional_bool has_internet;
};

STRUCT_SCHEMA(transform_schema, struct transform) = {
	SCHEMA_FIELD(struct transform, headers, "headers", schema_string_map),
	{},
};

STRUCT_SCHEMA(rule_schema, struct rule) = {
	SCHEMA_FIELD(struct rule, transform, "transform", transform_schema),
	{},
};

static int refuse_unless_empty(struct arena *arena, const struct json *value, void *out,
			       struct error *err)
{
	(void)arena, (void)out;
	return value->size ? refuse(err, "this is not supported") : 0;
}

const struct schema unsupported_schema = SCHEMA_CUSTOM(bool, refuse_unless_empty, NULL);

#define FIELD(...) SCHEMA_FIELD(struct network_request, __VA_ARGS__)
static const struct schema_field fields[] = {
	FIELD(allow, "allowOut", SCHEMA_POINTER(schema_string_list)),
	FIELD(deny, "denyOut", schema_string_list),
	FIELD(rules, "rules", SCHEMA_MAP(SCHEMA_ARRAY(rule_schema))),
	FIELD(is_public, "allowPublicTraffic", schema_bool),
	FIELD(has_internet, "allow_internet_access", schema_optional_bool),
	{"egressProxy", 0, &unsupported_schema},
	{"dnsServers", 0, &unsupported_schema},
	{"maskRequestHost", 0, &unsupported_schema},
	{"httpsPorts", 0, &unsupported_schema},
	{},
};
const struct schema network_schema = SCHEMA_STRUCT(struct network_request, fields);

/* No message quotes a value. */
static int add_rules(struct arena *arena, struct packet *order, const struct host_rules *host,
		     struct error *err)
{
	auto_buffer struct buffer lines = {};

	for_each(rule, host->value) {
		for_each(header, rule->transform.headers) {
			const char *value = header->value ?: "";
			if (!field_is_plain(header->key, value) || *header->key == '#')
				return refuse(err, "a header is malformed");
			if (strstr(value, "${e2b."))
				return refuse(err, "stored secrets and tokens are not supported");
			buffer_printf(&lines, "%s: %s\n", header->key, value);
		}
	}
	if (!lines.size)
		return 0;
	packet_add_text(order, FIELD_RULE_HOST, host->key);
	packet_add_text(order, FIELD_RULE_HEADERS, lines.bytes);
	return lines.size > HEADER_FILE_MAX_BYTES
		       ? refuse(err, "the headers are larger than 16K")
		       : header_file_parse(arena, "headers", lines.bytes, lines.size,
					   &(string_map){}, err);
}

int order_add_network(struct arena *arena, struct packet *order,
		      const struct network_request *network, optional_bool has_internet,
		      struct error *err)
{
	packet_add_number(order, FIELD_NO_INTERNET, has_internet.set && !has_internet.value);
	if (!network)
		return 0;
	packet_add_number(order, FIELD_IS_PUBLIC, network->is_public);
	packet_add_number(order, FIELD_HAS_ALLOW_LIST, network->allow != NULL);
	packet_add_list(order, FIELD_ALLOW, network->allow ?: &(string_list){});
	packet_add_list(order, FIELD_DENY, &network->deny);
	for_each(host, network->rules)
		if (add_rules(arena, order, host, err) < 0)
			return fail_within(err, "network.rules: %.128s", host->key);
	return 0;
}

int read_network_update(struct http_request *request, struct packet *order, struct error *err)
{
	struct network_request network = {};

	return request_read_json(request, &network_schema, &network, err)
		       ?: order_add_network(&request->arena, order, &network, network.has_internet,
					    err);
}
