#include "spec/egress_rules.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/number.h"
#include "base/text.h"

#define LONGEST_LABEL 63

static const uint16_t default_ports[] = {80, 443};

bool host_name_normalize(const char *text, size_t size, char name[HOST_NAME_SIZE])
{
	size_t label = 0, digits = 0;

	if (size > 0 && text[size - 1] == '.')
		size--;
	if (size >= HOST_NAME_SIZE)
		return false;
	for (size_t i = 0; i < size; i++) {
		unsigned char letter = text[i];

		if (letter == '.' && label > 0)
			label = digits = 0;
		else if (!(isalnum(letter) || letter == '-' || letter == '_') ||
			 ++label > LONGEST_LABEL)
			return false;
		digits += isdigit(letter) != 0;
		name[i] = (char)tolower(letter);
	}
	name[size] = '\0';
	/* A last label of digits alone makes it an address. */
	return label > digits;
}

static int parse_host(struct arena *arena, const char *text, struct egress_rules *rules,
		      struct error *err)
{
	const char *beneath = text_after(text, "*.");
	const char *start = beneath ? beneath : text, *colon = strchrnul(start, ':');
	char name[HOST_NAME_SIZE];
	uint64_t port = 0;

	if (strchr(text, '/') || !host_name_normalize(start, colon - start, name))
		return refuse(err,
			      "allowed host \"%s\": expected NAME, NAME:PORT or *.NAME, "
			      "in ASCII, and no address or URL",
			      text);
	if (*colon && (parse_unsigned(colon + 1, UINT16_MAX, &port) < 0 || port == 0))
		return refuse(err, "allowed host \"%s\": expected a port from 1 to 65535 after ':'",
			      text);

	for (size_t i = 0; i < (port ? 1 : COUNT_OF(default_ports)); i++)
		*array_push(arena, &rules->hosts) = (struct host_rule){
			.name = arena_string(arena, name),
			.subdomains = beneath != NULL,
			.port = port ? port : default_ports[i],
		};
	return 0;
}

bool ip_address_parse(const char *text, struct ip_address *address)
{
	*address = (struct ip_address){.family = strchr(text, ':') ? AF_INET6 : AF_INET};
	return inet_pton(address->family, text, address->bytes) == 1;
}

static int parse_range(struct arena *arena, const char *text, struct ip_range *range,
		       struct error *err)
{
	const char *slash = strchrnul(text, '/');
	bool valid = ip_address_parse(arena_copy(arena, text, slash - text), &range->first);
	uint64_t prefix = 8 * ip_address_size(&range->first);

	if (!valid || (*slash && parse_unsigned(slash + 1, prefix, &prefix) < 0))
		return refuse(err, "allowed private range \"%s\": expected one like 10.20.0.0/16",
			      text);
	range->prefix = prefix;
	return 0;
}

int egress_rules_parse(struct arena *arena, const string_list *hosts, const string_list *ranges,
		       struct egress_rules *rules, struct error *err)
{
	*rules = (struct egress_rules){};
	for_each(text, *hosts)
		if (parse_host(arena, *text, rules, err) < 0)
			return err->code;
	for_each(text, *ranges)
		if (parse_range(arena, *text, array_push(arena, &rules->private_ranges), err) < 0)
			return err->code;
	return 0;
}

bool host_rule_covers(const struct host_rule *rule, const char *name)
{
	if (!rule->subdomains)
		return text_is(name, rule->name);
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
		if (text_is(dot + 1, rule->name))
			return true;
	return false;
}

bool egress_allows_name(const struct egress_rules *rules, const char *name)
{
	for_each(rule, rules->hosts)
		if (host_rule_covers(rule, name))
			return true;
	return false;
}

bool egress_allows(const struct egress_rules *rules, const char *name, uint16_t port)
{
	for_each(rule, rules->hosts)
		if (rule->port == port && host_rule_covers(rule, name))
			return true;
	return false;
}

struct ip_address ip_address_of(const void *socket_address)
{
	const struct sockaddr_in6 *v6 = socket_address;
	struct ip_address address = {((const struct sockaddr *)socket_address)->sa_family};
	const void *bytes = &((const struct sockaddr_in *)socket_address)->sin_addr;

	memcpy(address.bytes, address.family == AF_INET ? bytes : &v6->sin6_addr,
	       ip_address_size(&address));
	return address;
}

bool ip_range_has(const struct ip_range *range, const struct ip_address *address)
{
	unsigned whole = range->prefix / 8, rest = range->prefix % 8;

	if (range->first.family != address->family ||
	    memcmp(range->first.bytes, address->bytes, whole) != 0)
		return false;
	return rest == 0 || (range->first.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0;
}
