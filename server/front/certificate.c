#include "server/front/certificate.h"

#include <gnutls/x509.h>
#include <string.h>

#include "server/front/front.h"

static gnutls_datum_t datum_of(const char *text)
{
	return (gnutls_datum_t){(unsigned char *)text, strlen(text)};
}

bool certificate_fits_key(void)
{
	const gnutls_datum_t pem[] = {datum_of(settings.certificate),
				      datum_of(settings.private_key)};
	unsigned char ids[2][64] = {};
	size_t sizes[] = {sizeof(ids[0]), sizeof(ids[1])};
	gnutls_x509_crt_t certificate = NULL;
	gnutls_x509_privkey_t key = NULL;
	int result = gnutls_x509_crt_init(&certificate)
			     ?: gnutls_x509_crt_import(certificate, &pem[0], GNUTLS_X509_FMT_PEM)
			     ?: gnutls_x509_crt_get_key_id(certificate, 0, ids[0], &sizes[0])
			     ?: gnutls_x509_privkey_init(&key)
			     ?: gnutls_x509_privkey_import2(key, &pem[1], GNUTLS_X509_FMT_PEM, NULL, 0)
			     ?: gnutls_x509_privkey_get_key_id(key, 0, ids[1], &sizes[1]);

	gnutls_x509_crt_deinit(certificate);
	gnutls_x509_privkey_deinit(key);
	return result == 0 && memcmp(ids[0], ids[1], sizeof(ids[0])) == 0;
}

bool certificate_is_peers(gnutls_session_t tls)
{
	const gnutls_datum_t pem = datum_of(settings.certificate);
	const gnutls_datum_t *theirs = gnutls_certificate_get_peers(tls, &(unsigned){0});
	gnutls_datum_t ours = {};
	bool is_same = theirs && gnutls_pem_base64_decode2("CERTIFICATE", &pem, &ours) == 0 &&
		       ours.size == theirs->size && memcmp(ours.data, theirs->data, ours.size) == 0;

	gnutls_free(ours.data);
	return is_same;
}
