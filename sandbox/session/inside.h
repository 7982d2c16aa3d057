/* The part of a session that runs inside it, in runcage-init. See protocol.h. */
#pragma once

#include <signal.h>

#include "sandbox/session/protocol.h"

/* Answers requests until a signal from outside ends it. `signals` are all, and are blocked. */
int session_serve(const sigset_t *signals);

/* Starts a program in a process group of its own, with `fds` as 0, 1, 2... Returns an errno. */
int inside_spawn(char *const *argv, const int *fds, int count, pid_t *pid);

/* In a child of the init: runs the command of a REQUEST_EXEC, and answers it. */
_Noreturn void inside_run_command(const int slots[SLOTS], const sigset_t *signals);
