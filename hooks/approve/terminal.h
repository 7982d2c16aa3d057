/* Asks the person at the controlling terminal. Standard input is left to the workload. */
#pragma once

#include "base/json.h"

/* Succeeds only if they say yes before the deadline. */
int ask_on_terminal(const struct json *request, int64_t deadline, struct error *err);
