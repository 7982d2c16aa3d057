/* The server's own certificate, which all replicas share. */
#pragma once

#include <gnutls/gnutls.h>
#include <stdbool.h>

/* The HTTP library would start with another's key, and then fail each handshake. */
bool certificate_fits_key(void);
/* Whether the other side has shown it, which then needs no authority and no name. */
bool certificate_is_peers(gnutls_session_t tls);
