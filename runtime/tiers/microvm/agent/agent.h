/*
 * runcage-agent, the first process of a microVM. It makes the workload's container there with the
 * code that makes any other, and carries its streams to the host. The host does not depend on its
 * honesty.
 */
#pragma once

#include "base/loop.h"
#include "runtime/launch/launch.h"
#include "runtime/tiers/microvm/machine.h"
#include "runtime/tiers/microvm/serial/serial.h"

/* boot.c. Returns the serial port. */
int boot(struct error *err);
void clock_follow_host(int64_t wall_ms);
int take_present(const struct present *present, struct error *err);

/* cache.c */
void cache_keep_within(uint32_t max_files);

/* workload.c: the container. */

extern struct cgroup workload_cgroup;
extern struct guest_setup setup;

/* Both return once the program has been executed. */
int workload_start(const struct launch_io *io, struct launched_process *init, struct error *err);
int workload_exec(struct arena *arena, const struct oci_process *process,
		  const struct launch_io *io, const struct launched_process *init,
		  struct launched_process *launched, struct error *err);
/* Tells the host of each limit that has been hit since it was last told. */
void workload_report_counts(void);
void workload_forget_counts(void);
/* Freezes it, and fails if it has something that would not be there after a save. */
int workload_stand_still(struct error *err);

/* processes.c */

bool process_take_note(const struct note *note, const char *bytes);
void process_accept_door_stream(uint32_t channel);
/* In a copy: ends what `exec` has started, and gives the first process new streams. */
void processes_meet_new_host(void);

/* loopback.c */

void loopback_listen(const char *endpoints, size_t size);
void loopback_take_answer(const struct note *note, const char *bytes);
