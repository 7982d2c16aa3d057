/* The guest's children: commands, and the interpreter. Each start returns 0 or an errno. */
#pragma once

#include <sys/types.h>

#include "sandbox/guest/serve.h"

/* Starts a program in a session of its own, with `fds` as 0, 1, 2... */
int spawn_program(char *const *argv, const int *fds, int count, pid_t *pid);
/* Reaps the children that have ended, without waiting. Returns whether `pid` was among them. */
bool reap_children(pid_t pid, struct outcome *outcome);
void tell_outcome(int caller, struct outcome outcome);

int command_start(struct work *work);
/* Deals with a signal to the init, if a command with IS_LAST runs. Returns whether one does. */
bool command_take_signal(int signal);

int interpreter_start(struct work *work);
int interpreter_take_cell(struct work *work);
/* For SIGCHLD. */
void interpreter_reap(void);
