/* A container's own authority. It signs one certificate, and then its key is thrown away. */
#include <inttypes.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "runtime/monitor/egress/tls/contexts.h"

/* A snapshot may be opened long after it was taken, and on a host whose clock is behind. */
#define VALID_DAYS 3650
#define BACKDATED_DAYS 2

struct extension {
	int nid;
	const char *value;
};

/* The serial number is in the name too, so that no two authorities can be mistaken. */
static X509 *begin_certificate(const char *role, EVP_PKEY *key)
{
	X509 *certificate = X509_new();
	uint64_t serial = 0;
	char name[64];

	bool is_made = certificate && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1;
	snprintf(name, sizeof(name), "runcage %s %016" PRIx64, role, serial);
	if (is_made && X509_set_version(certificate, X509_VERSION_3) &&
	    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	    X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
				       MBSTRING_ASC, (unsigned char *)name, -1, -1, 0) &&
	    X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
	    X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
	    X509_set_pubkey(certificate, key))
		return certificate;
	X509_free(certificate);
	return NULL;
}

static bool sign(X509 *certificate, X509 *issuer, EVP_PKEY *key, const struct extension *extensions)
{
	bool is_made = X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
	X509V3_CTX context;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; is_made && extensions->nid; extensions++) {
		X509_EXTENSION *made =
			X509V3_EXT_nconf_nid(NULL, &context, extensions->nid, extensions->value);
		is_made = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return is_made && X509_sign(certificate, key, EVP_sha256());
}

static bool sign_both(const injection_rules *rules, X509 *authority, EVP_PKEY *key, X509 *relay)
{
	auto_buffer struct buffer names = {}, limits = {};

	buffer_add_text(&limits, "critical,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
	for_each(rule, *rules) {
		/* The two usual ports of one entry. */
		if (rule > rules->items && rule[-1].entry == rule->entry)
			continue;
		buffer_printf(&names, "%sDNS:%s", names.size ? "," : "", rule->host.name);
		buffer_printf(&limits, ",permitted;DNS:%s", rule->host.name);
	}
	const struct extension for_authority[] = {
		{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
		{NID_key_usage, "critical,keyCertSign"},
		{NID_name_constraints, limits.bytes},
		{NID_subject_key_identifier, "hash"},
		{},
	};
	const struct extension for_relay[] = {
		{NID_basic_constraints, "critical,CA:FALSE"},
		{NID_key_usage, "critical,digitalSignature"},
		{NID_ext_key_usage, "serverAuth"},
		{NID_subject_alt_name, names.bytes},
		{NID_subject_key_identifier, "hash"},
		{NID_authority_key_identifier, "keyid:always"},
		{},
	};
	return sign(authority, authority, key, for_authority) &&
	       sign(relay, authority, key, for_relay);
}

bool identity_make(const injection_rules *rules, BIO *out)
{
	EVP_PKEY *authority_key = EVP_EC_gen("P-256"), *relay_key = EVP_EC_gen("P-256");
	X509 *authority = authority_key ? begin_certificate("authority", authority_key) : NULL;
	X509 *relay = relay_key ? begin_certificate("relay", relay_key) : NULL;
	bool is_made = authority && relay && sign_both(rules, authority, authority_key, relay) &&
		       PEM_write_bio_PrivateKey(out, relay_key, NULL, NULL, 0, NULL, NULL) &&
		       PEM_write_bio_X509(out, relay) && PEM_write_bio_X509(out, authority);

	X509_free(authority);
	X509_free(relay);
	EVP_PKEY_free(authority_key);
	EVP_PKEY_free(relay_key);
	return is_made;
}
