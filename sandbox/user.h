/* Who runs a sandbox's commands. */
#pragma once

#include "spec/config.h"

/* In the environment of an init that is root inside: UID:GID of the commands. */
#define USER_VARIABLE "RUNCAGE_USER"
/* How many ids a sandbox with a root inside has, from 0. */
#define SANDBOX_IDS 65536

/* With the ids that they have inside. */
struct oci_user sandbox_user_of(const struct oci_config *config);
