/* What allowHosts and allowPrivate say, parsed. */
#pragma once

#include <netinet/in.h>

#include "base/arena.h"

/* Room for the longest DNS name, and a NUL. */
#define HOST_NAME_SIZE 254

struct host_rule {
	/* In lower case, without "*." or a final dot. */
	const char *name;
	/* Whether it covers what is beneath the name, instead of the name. */
	bool subdomains;
	uint16_t port;
};

struct ip_address {
	sa_family_t family;
	/* IPv4 takes the first four. */
	uint8_t bytes[16];
};

struct ip_range {
	struct ip_address first;
	unsigned prefix;
};

struct egress_rules {
	ARRAY(struct host_rule) hosts;
	ARRAY(struct ip_range) private_ranges;
};

int egress_rules_parse(struct arena *arena, const string_list *hosts, const string_list *ranges,
		       struct egress_rules *rules, struct error *err);

/* Copies a name in lower case and without a final dot. False if it is not a host's name. */
bool host_name_normalize(const char *text, size_t size, char name[HOST_NAME_SIZE]);

/* These take a normalized name. */
bool host_rule_covers(const struct host_rule *rule, const char *name);
bool egress_allows_name(const struct egress_rules *rules, const char *name);
bool egress_allows(const struct egress_rules *rules, const char *name, uint16_t port);

bool ip_address_parse(const char *text, struct ip_address *address);
/* Of a struct sockaddr_in or sockaddr_in6. */
struct ip_address ip_address_of(const void *socket_address);
bool ip_range_has(const struct ip_range *range, const struct ip_address *address);

static inline size_t ip_address_size(const struct ip_address *address)
{
	return address->family == AF_INET ? 4 : 16;
}
