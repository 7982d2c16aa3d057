/* The parts of a plan, each made in the file of its name. */
#pragma once

#include "runtime/plan/plan.h"

int plan_process(struct arena *arena, const struct oci_process *process,
		 const struct plan_options *options, struct process_plan *plan, struct error *err);

int plan_mount(struct arena *arena, const struct oci_mount *mount, struct mount_step *step,
	       struct error *err);

/* Fills in the device nodes, and the cgroup's rules for them. */
void plan_devices(struct arena *arena, struct plan *plan);
