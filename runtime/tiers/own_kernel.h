/* What the tiers with a kernel of their own have in common. */
#pragma once

#include "runtime/launch/child.h"
#include "runtime/tiers/tiers.h"

/* In the container's folder: where the tier's kernel writes when it crashes. */
#define TIER_CRASH_LOG "crash.log"

bool config_is_in_pod(const struct oci_config *config);
bool config_joins_namespace(const struct oci_config *config, enum oci_namespace_type type);

/* Refuses what none of them can do. */
int own_kernel_check(const struct plan *plan, struct error *err);

/* Such a mount is not made on the host at all, where the guest's file server could reach it. */
bool mount_shows_the_kernel(const struct mount_step *step);

/* Before the clone of an init: opens those of its `tier_fds` that are not the tier's own. */
int tier_open_descriptors(struct child *child, struct error *err);
