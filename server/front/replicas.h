/* Several servers as one. An id names its replica, and what has no id is asked of each in turn. */
#pragma once

#include "server/front/upstream.h"

#define FORWARDED_LINE FORWARDED_FIELD ": request\r\n"

/* Whether there are others, and none of them has sent this request. */
bool may_ask_replicas(const struct http_request *request);

/* Makes it the request's action to be passed on, unless `replica` is this one or none. */
bool replica_choose(struct http_request *request, int replica);
/* For a text that has to lead to the same one each time. */
int replica_for(const char *text);

/* After the hello of a request for a file, whose result it takes and returns. */
int replica_follow_signature(struct http_request *request, int result, struct error *err);

/*
 * After `err` here, with the body kept: asks the others, and responds as the first does that has
 * room and knows the template or the snapshot. Any other failure is returned as it is.
 */
int replicas_try(struct http_request *request, struct error *err);
/* With the body kept. */
int replica_pass_on(struct http_request *request, unsigned replica, struct error *err);

/* Adds what each other's array has to `list`. */
int replicas_add_lists(struct http_request *request, struct json *list, struct error *err);
