/* Shared by the files of this folder. */
#pragma once

#include "runtime/tiers/gvisor/gvisor.h"

enum pod_role {
	NOT_IN_POD,
	/* The pause container, whose init holds the namespaces that the others join. */
	POD_HOLDER,
	POD_MEMBER,
};

/* Of a config that pod_check() has passed. */
enum pod_role pod_role_of(const struct oci_config *config);
int pod_check(const struct plan *plan, struct error *err);

/* In the init's network namespace, each time before runsc takes the guest's end. */
int relay_link_set_up(struct error *err);
/* Refuses if a connection through the link is in use, which a checkpoint would reset. */
int relay_link_check_idle(struct error *err);

/* The steps `open` and `stage` for a guest with that link. They do nothing unless it has localhost.
 */
int localhost_open(struct child *child, struct error *err);
int localhost_stage(struct child *child, int stage, struct oci_config *guest, struct error *err);
