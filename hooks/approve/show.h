/* A request in words. All of it is a workload's text, so none of it may act on a terminal. */
#pragma once

#include "base/json.h"

#define ALL_LINES SIZE_MAX

/* Shows up to `max_lines` of each file. Returns whether that left any out. */
bool show_request(const struct json *request, size_t max_lines, struct buffer *out);

/* Succeeds only if the person at the controlling terminal says yes before the deadline. */
int ask_on_terminal(const struct json *request, int64_t deadline, struct error *err);
