/* What a restore and a resume, and a checkpoint and a hibernation, have in common. */
#pragma once

#include "runtime/checkpoint/dump.h"
#include "runtime/state/container.h"

/* Fills in all of a dump of this container but its options and what is to be kept. */
int container_describe_dump(struct container *container, struct dump *dump, struct error *err);

/* The plan of a container that exists, from what is stored of it. */
int container_replan(struct container *container, struct plan *plan, struct error *err);

/*
 * Makes the cgroup, with its limits, before there is a process for it. Since a systemd scope lasts
 * only while it has one, `stand_in` may then be a child, to be ended with stand_in_end().
 */
struct stand_in {
	pid_t pid;
	int pidfd;
};
int container_make_empty_cgroup(struct container *container, const struct plan *plan,
				struct stand_in *stand_in, struct error *err);
void stand_in_end(struct stand_in *stand_in);
#define auto_stand_in __attribute__((cleanup(stand_in_end)))

/* Whether the stored record has another init than `container`, and one that may run. */
bool container_was_restored(const struct container *container);

/* Notes in the record what its processes were handed. */
void container_note_surroundings(struct container *container,
				 const struct surroundings *surroundings);
