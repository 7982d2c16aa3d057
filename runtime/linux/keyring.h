/* The session keyring, which namespaces do not separate from the caller's. */
#pragma once

#include "base/error.h"

/* Joins the keyring `name`, making it if need be, with the SELinux `label` unless that is NULL. */
int keyring_join(int proc, const char *name, const char *label, struct error *err);
