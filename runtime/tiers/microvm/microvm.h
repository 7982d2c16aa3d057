/*
 * The microVM tier. runcage makes the namespaces, the cgroup and the mounts as for any container.
 * The program of that container is runcage-vmm, which runs QEMU and shows it the mounts through
 * virtiofsd. In the machine, runcage-agent makes a second container of those, for the workload.
 */
#pragma once

#include "runtime/tiers/microvm/machine.h"
#include "runtime/tiers/own_kernel.h"

#define QEMU_NAME "qemu-system-x86_64"

/* Of the child's `tier_fds`. */
#define MICROVM_FD_KVM TIER_FD_OWN
#define MICROVM_FD_LIMITS (TIER_FD_OWN + 1)

/* Where the host has what a machine is made of. */
struct microvm_parts {
	/* The folder above QEMU's own, such as /usr. */
	const char *prefix;
	const char *qemu, *firmware, *virtiofsd;
	const char *kernel, *modules;
	const char *vmm, *agent;
};

/* A plan's `for_tier`. The parent of the start completes it. */
struct microvm_plan {
	struct machine_settings settings;
	/* Complete but for its mounts, which have to be staged first. */
	struct guest_setup guest;
	/* runcage-vmm's, as the program of the container. */
	struct process_plan process;
	/* Where each of the child's `tier_files` goes in its root. */
	string_list places;
};

/* Whether the guest's kernel has a file system of its own for this mount. */
bool microvm_provides(const struct mount_step *step);

/* A process of the plan, as the agent is to be given it. */
struct oci_process *microvm_process(struct arena *arena, const struct plan *plan);

int microvm_find_parts(struct arena *arena, struct microvm_parts *parts, struct error *err);

/* Sets `path` to a file in the folder `cache`, which it makes if it is not there yet. */
int microvm_make_initrd(struct arena *arena, const struct microvm_parts *parts, const char *cache,
			const char **path, struct error *err);

/* For the tier's row. */
int microvm_open(struct child *child, struct error *err);
int microvm_start(struct child *child, struct rootfs *rootfs, struct error *err);
int microvm_enter(struct child *child, struct error *err);
