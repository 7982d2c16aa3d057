/* The relay's two ends of TLS: the server that the workload trusts, and the real one's client. */
#pragma once

#include <openssl/ssl.h>

#include "base/buffer.h"
#include "spec/injected_headers.h"

struct authorities {
	/* Each is a PEM file's content. */
	struct buffer of_host, of_operator, identity;
};

/* Makes the identity for the rules' names if there is none, and writes the files of secrets.h. */
int contexts_prepare(const injection_rules *rules, struct authorities *authorities,
		     struct error *err);

/* Each gives NULL without memory. `heard` is what has been read from the client already. */
SSL *tls_accept(int client, const char *heard, size_t size);
SSL *tls_connect(int server, const char *host);

/* Appends a new key, its certificate for these names, and that of their new authority. */
bool identity_make(const injection_rules *rules, BIO *out);
