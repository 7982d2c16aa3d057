/* The text of an /etc/hosts. */
#pragma once

#include "base/buffer.h"
#include "spec/egress_rules.h"

#define HOSTS_FILE_MAX_BYTES (16 << 20)

/* Fills `addresses` with those of a normalized name, and returns how many. */
size_t hosts_file_find(const char *text, const char *name, struct ip_address *addresses,
		       size_t most);

/* Copies the entries, without the allowed names other than localhost. */
void hosts_file_without_allowed(const char *text, const struct egress_rules *rules,
				struct buffer *out);
