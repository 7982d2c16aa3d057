/*
 * Reads what gVisor and runsc write. The workload's names and arguments are in it, and a guest that
 * has taken gVisor over chooses every byte, so these are called through examine_confined().
 */
#pragma once

#include "runtime/linux/seccomp/examine.h"

#define GVISOR_CRASHED (-ECHILD)

/* The start of the crash log. GVISOR_CRASHED if Go's runtime has begun a report in it. */
examiner report_find_crash;

/* runsc's log. Its first entry, in plain words where the cause is known, or 0 if there is none. */
examiner report_find_failure;

/*
 * What `runsc trace procfs` prints. -EBUSY for a process that a restore would kill. The context is
 * an int64_t, the time of the first `exec` in nanoseconds.
 */
examiner report_find_entered_process;
