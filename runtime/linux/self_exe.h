/*
 * Cuts a process off from the runtime's binary before a container can see it.
 *
 * A workload that reaches /proc/PID/exe of such a process, or has it execute /proc/self/exe, could
 * later write to the host's binary. Executing a sealed copy would prevent that at the cost of a
 * second load. Instead the process swaps its mappings of the binary for private memory, and then
 * has the kernel point its `exe` at an empty file.
 */
#pragma once

#include "base/error.h"

/* Needs CAP_SYS_ADMIN in its user namespace. Also hides its command line and its environment. */
int self_exe_disown(struct error *err);
