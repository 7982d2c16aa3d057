/* What injectHeaders says, and the files that it names. No message quotes such a file. */
#pragma once

#include "spec/egress_rules.h"

#define MAX_INJECTED_HOSTS 32
#define HEADER_FILE_MAX_BYTES 16384

struct injection_rule {
	struct host_rule host;
	/* Which entry of the map it is from. */
	size_t entry;
};
typedef ARRAY(struct injection_rule) injection_rules;

/* `files` leads from HOST[:PORT] to a path. */
int injection_rules_parse(struct arena *arena, const string_map *files, injection_rules *rules,
			  struct error *err);
/* For a normalized name. NULL if there is none. */
const struct injection_rule *injection_rule_for(const injection_rules *rules, const char *name,
						uint16_t port);

/* The lines "NAME: VALUE" of the file `path`, whose content is `text`. */
int header_file_parse(struct arena *arena, const char *path, const char *text, size_t size,
		      string_map *headers, struct error *err);

/* As RFC 9110 has them for methods and the names of fields. */
bool is_token_letter(char letter);
