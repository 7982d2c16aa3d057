/*
 * What a container with injected headers has in its state folder, which is never a secret itself,
 * and the check that the files with the secrets are out of its sight.
 */
#pragma once

#include "runtime/state/container.h"

/* The authorities that its programs trust: the host's, and its own. /dev is never the image's. */
#define TRUST_FILE "trusted.pem"
#define TRUST_PATH "/dev/runcage-ca.pem"
/* The relay's key, its certificate, and that of the authority, whose own key is not kept. */
#define IDENTITY_FILE "relay-identity.pem"

/* Sets the variables by which the usual clients find TRUST_PATH. */
void secrets_name_trust_file(struct arena *arena, struct oci_process *process);

/* These refuse a file with headers that is at or beneath `path`, or the root or a bind mount. */
int secrets_check_path(const struct profile *profile, const char *path, struct error *err);
int secrets_check_config(const struct profile *profile, const struct oci_config *config,
			 struct error *err);

/* A copy of the container has to have the same, since its programs have read TRUST_PATH. */
const char *secrets_read_identity(const struct container *container);
/* Does nothing with NULL. */
int secrets_write_identity(const struct container *container, const char *identity,
			   struct error *err);
