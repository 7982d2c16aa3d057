#include "server/front/parse/host.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "spec/egress_rules.h"

static bool is_ours(const char *name, const string_list *domains)
{
	char domain[HOST_NAME_SIZE];
	bool found = text_is(name, "localhost");

	for_each(given, *domains)
		found |= host_name_normalize(*given, strlen(*given), domain) &&
			 text_is(name, domain);
	return found;
}

static bool read_sandbox(char *label, struct addressee *addressee)
{
	const char *digits = strsep(&label, "-");
	uint64_t port;

	if (!label || !*label || strlen(label) > ID_LENGTH ||
	    parse_unsigned(digits, UINT16_MAX, &port) < 0 || !port)
		return false;
	snprintf(addressee->sandbox, sizeof(addressee->sandbox), "%s", label);
	addressee->port = port;
	return true;
}

bool host_parse(const char *field, const string_list *domains, struct addressee *addressee)
{
	bool has_brackets = *field == '[';
	size_t length = strcspn(field, has_brackets ? "]" : ":");
	char name[HOST_NAME_SIZE];

	*addressee = (struct addressee){.port_at = length + (has_brackets && field[length])};
	const char *rest = field + addressee->port_at;
	if (length >= sizeof(name) || (has_brackets && !field[length]) ||
	    (*rest && (*rest != ':' || parse_unsigned(rest + 1, UINT16_MAX, &(uint64_t){0}) < 0)))
		return false;
	snprintf(name, sizeof(name), "%.*s", (int)length - has_brackets, field + has_brackets);
	addressee->is_address = ip_address_parse(name, &(struct ip_address){});
	if (addressee->is_address || !host_name_normalize(field, length, name))
		return addressee->is_address;
	if (is_ours(name, domains))
		return true;
	char *domain = name, *label = strsep(&domain, ".");
	addressee->domain_at = strlen(label) + 1;
	return domain && is_ours(domain, domains) && read_sandbox(label, addressee);
}

int replica_of(const char *id)
{
	if (!id || !is_id(id))
		return -1;
	return (int)strtol((char[]){id[1], id[2], '\0'}, NULL, 16);
}
