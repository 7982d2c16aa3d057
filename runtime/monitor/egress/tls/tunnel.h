/* A connection whose requests get headers. Its answers are only decrypted and encrypted again. */
#pragma once

#include "runtime/monitor/egress/connection.h"

/* Sets its `tunnel`, or returns a negative errno. */
int tunnel_open(struct connection *connection, const string_map *headers, bool has_tls);
int tunnel_advance(struct connection *connection);
void tunnel_close(struct connection *connection);
