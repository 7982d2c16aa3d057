/* Keeps a restore from being a way around a profile. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"
#include "runtime/plan/plan.h"

/*
 * Refuses a `dumped` profile that allows anything which `present` does not. Otherwise `kept` is the
 * dumped one, but with the present hooks, audit log and keys for dumps: an image names no command
 * and no place on the host.
 */
int confinement_carry_over(const struct profile *dumped, const struct profile *present,
			   struct profile *kept, struct error *err);

/* Checks the restored processes themselves against a hardened plan, before they run. */
int confinement_verify(const struct plan *plan, pid_t init, const pid_list *processes,
		       struct error *err);
