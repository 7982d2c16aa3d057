#include "runtime/monitor/egress/tls/contexts.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/monitor/egress/egress.h"

/* As ALPN spells a list. The headers of HTTP/2 would have to be decompressed. */
#define PROTOCOLS "\x08http/1.1\x08http/1.0"
#define READ_AHEAD_BYTES (128 << 10)

static SSL_CTX *as_server, *as_client;
/* Parsing them takes longer than a start, so that waits for the first connection. */
static struct buffer *unparsed_authorities;

static void free_bio(BIO **bio)
{
	BIO_free_all(*bio);
}
#define auto_bio __attribute__((cleanup(free_bio)))

static BIO *reader_of(const struct buffer *text)
{
	return BIO_new_mem_buf(buffer_text(text), (int)text->size);
}

static int fail_in_openssl(struct error *err, const char *what)
{
	return refuse(err, "%s: %s", what, ERR_reason_error_string(ERR_get_error()) ?: "it failed");
}

static int write_whole(int fd, BIO *text, struct error *err)
{
	char *bytes;
	long size = BIO_get_mem_data(text, &bytes);
	int result = write_all(fd, bytes, size);

	return result < 0 ? fail(err, result, "store the relay's certificates") : 0;
}

/* Returns how many the client now trusts more. */
static int trust(const struct buffer *text)
{
	auto_bio BIO *in = reader_of(text);
	int count = 0;

	for (X509 *each; in && (each = PEM_read_bio_X509(in, NULL, NULL, ""));) {
		count += X509_STORE_add_cert(SSL_CTX_get_cert_store(as_client), each);
		X509_free(each);
	}
	ERR_clear_error();
	return count;
}

/* Nothing else, since such a file may hold a key too. */
static bool copy_certificates(const struct buffer *text, BIO *out)
{
	auto_bio BIO *in = reader_of(text);
	bool is_copied = in != NULL;
	unsigned char *data;
	long size;

	while (is_copied && PEM_bytes_read_bio(&data, &size, NULL, PEM_STRING_X509, in, NULL, "")) {
		is_copied = PEM_write_bio(out, PEM_STRING_X509, "", data, size) > 0;
		OPENSSL_free(data);
	}
	ERR_clear_error();
	return is_copied;
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *size,
			   const unsigned char *offered, unsigned offered_size, void *unused)
{
	(void)tls, (void)unused;
	return SSL_select_next_proto((unsigned char **)chosen, size, (unsigned char *)PROTOCOLS,
				     strlen(PROTOCOLS), offered,
				     offered_size) == OPENSSL_NPN_NEGOTIATED
		       ? SSL_TLSEXT_ERR_OK
		       : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
		return NULL;
	SSL_CTX_set_mode(context,
			 SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	return context;
}

/* Appends the authority's certificate to `trusted`. */
static bool assume_identity(BIO *identity, BIO *trusted)
{
	EVP_PKEY *key = PEM_read_bio_PrivateKey(identity, NULL, NULL, "");
	X509 *relay = PEM_read_bio_X509(identity, NULL, NULL, "");
	X509 *authority = PEM_read_bio_X509(identity, NULL, NULL, "");
	bool is_assumed = key && relay && authority &&
			  SSL_CTX_use_cert_and_key(as_server, relay, key, NULL, 1) &&
			  PEM_write_bio_X509(trusted, authority);

	EVP_PKEY_free(key);
	X509_free(relay);
	X509_free(authority);
	return is_assumed;
}

int contexts_prepare(const injection_rules *rules, struct authorities *authorities,
		     struct error *err)
{
	const struct buffer *stored = &authorities->identity;
	auto_bio BIO *identity = stored->size ? reader_of(stored) : BIO_new(BIO_s_mem());
	auto_bio BIO *trusted = BIO_new(BIO_s_mem());
	auto_close int identity_file = EGRESS_FD_IDENTITY, trust_file = EGRESS_FD_TRUST;

	as_server = make_context(TLS_server_method());
	as_client = make_context(TLS_client_method());
	if (!identity || !trusted || !as_server || !as_client ||
	    SSL_CTX_set_alpn_protos(as_client, (unsigned char *)PROTOCOLS, strlen(PROTOCOLS)) != 0)
		return fail_in_openssl(err, "set up TLS");
	SSL_CTX_set_alpn_select_cb(as_server, choose_protocol, NULL);
	SSL_CTX_set_verify(as_client, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_read_ahead(as_client, 1);
	SSL_CTX_set_default_read_buffer_len(as_client, READ_AHEAD_BYTES);
	unparsed_authorities = &authorities->of_host;
	if (authorities->of_operator.size && !trust(&authorities->of_operator))
		return refuse(err,
			      "egressCa, --egress-ca: the file has no certificate in PEM form");

	if (!stored->size && !identity_make(rules, identity))
		return fail_in_openssl(err, "make the relay's certificate");
	if (!stored->size && write_whole(identity_file, identity, err) < 0)
		return err->code;
	if (!assume_identity(identity, trusted) ||
	    !copy_certificates(&authorities->of_operator, trusted) ||
	    !copy_certificates(&authorities->of_host, trusted))
		return fail_in_openssl(err, "read the relay's certificate");
	/* A later relay of the container writes the same bytes over these. */
	return write_whole(trust_file, trusted, err);
}

SSL *tls_accept(int client, const char *heard, size_t size)
{
	SSL *tls = SSL_new(as_server);
	BIO *ahead = BIO_new(BIO_f_buffer());

	if (!tls || !ahead || !SSL_set_fd(tls, client) ||
	    BIO_set_buffer_read_data(ahead, (void *)heard, (long)size) <= 0) {
		BIO_free(ahead);
		SSL_free(tls);
		return NULL;
	}
	BIO_up_ref(SSL_get_rbio(tls));
	SSL_set0_rbio(tls, BIO_push(ahead, SSL_get_rbio(tls)));
	SSL_set_accept_state(tls);
	return tls;
}

SSL *tls_connect(int server, const char *host)
{
	if (unparsed_authorities) {
		trust(unparsed_authorities);
		buffer_release(unparsed_authorities);
		unparsed_authorities = NULL;
	}

	SSL *tls = SSL_new(as_client);
	if (!tls || !SSL_set_fd(tls, server) || !SSL_set_tlsext_host_name(tls, host) ||
	    !SSL_set1_host(tls, host)) {
		SSL_free(tls);
		return NULL;
	}
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	SSL_set_connect_state(tls);
	return tls;
}
