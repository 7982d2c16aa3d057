/* The guest's children: commands, and the interpreter. Each start returns 0 or an errno. */
#pragma once

#include <sys/types.h>

#include "base/schema.h"
#include "sandbox/guest/account.h"
#include "sandbox/guest/serve.h"

struct spawn {
	char *const *argv;
	/* They become 0, 1, 2... If the second is -1, the first is a terminal for all three. */
	const int *fds;
	int fd_count;
	/* Each may be NULL, for the sandbox's own. */
	const char *folder, *user;
	/* What `user` has to come to. */
	optional_u64 approved_uid;
	/* NAME=VALUE, over the sandbox's own. */
	string_list variables;
};

/* Lets the guest, but not its programs, have all the descriptors that it may. */
void spawn_prepare(void);
/* Starts a program in a session of its own. Returns its pid, or 0 and the reason. */
pid_t spawn_program(const struct spawn *spawn, struct outcome *failure);
/* Returns OUTCOME_ENDED if a program may run as that user. */
enum outcome_kind spawn_find_user(struct arena *arena, const char *user, struct account *account);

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
