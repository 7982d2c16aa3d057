/* A request that is passed on, to a port of a sandbox or to another replica. */
#pragma once

#include <gnutls/gnutls.h>

#include "server/front/parse/response.h"
#include "server/front/request.h"

struct upstream {
	/* It does not block. */
	int socket;
	/* Or NULL. */
	gnutls_session_t tls;
	gnutls_certificate_credentials_t credentials;
	bool is_chunked;
	/* It has stopped reading the request, perhaps to answer. */
	bool is_deaf;
	struct buffer received;
	struct response response;
};

// clang-format off
#define NO_UPSTREAM {.socket = -1}
// clang-format on

void upstream_close(struct upstream *upstream);
#define auto_upstream __attribute__((cleanup(upstream_close)))

int upstream_dial_replica(struct upstream *upstream, const struct http_request *request,
			  unsigned replica, struct error *err);
int upstream_dial_port(struct upstream *upstream, struct http_request *request, struct error *err);

/*
 * `more` holds lines for a replica, and is empty for a sandbox, which gets no credentials.
 * With a `body`, that is sent in place of the request's own.
 */
int upstream_send_head(struct upstream *upstream, struct http_request *request, const char *more,
		       const struct buffer *body, struct error *err);
/* An empty piece is the end. */
int upstream_send_body(struct upstream *upstream, const struct http_request *request,
		       const char *bytes, size_t size, struct error *err);
int upstream_read_head(struct upstream *upstream, struct http_request *request, struct error *err);
/* Gives 0 at the end. */
ssize_t upstream_read_body(struct upstream *upstream, const struct http_request *request,
			   char *bytes, size_t size);

/* One try each, which may give -EAGAIN. */
ssize_t upstream_receive(struct upstream *upstream, char *bytes, size_t size);
ssize_t upstream_send(struct upstream *upstream, const char *bytes, size_t size);

/* Whether a field is about one connection, and so is not passed on. */
bool field_is_of_connection(const char *name);

/* proxy.c: makes the upstream's response the request's, and takes the upstream. */
int proxy_respond(struct http_request *request, struct upstream *given, struct error *err);
/* upgrade.c: the same for a 101, whose upstream is the request's state. */
int upgrade_respond(struct http_request *request);
