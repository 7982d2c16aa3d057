/* The guest's children: commands, jobs and interpreters. Each start returns 0 or an errno. */
#pragma once

#include <sys/types.h>

#include "sandbox/guest/serve.h"

struct spawn {
	char *const *argv;
	/* They become 0, 1, 2... If the second is -1, the first is a terminal for all three. */
	const int *fds;
	int fd_count;
	/* Each may be NULL, for the sandbox's own. */
	const char *folder, *user;
	/* NAME=VALUE, over the sandbox's own. */
	string_list variables;
};

/* Lets the guest, but not its programs, have all the descriptors that it may. */
void spawn_prepare(void);
/* Starts a program in a session of its own. Returns its pid, or 0 and the reason. */
pid_t spawn_program(const struct spawn *spawn, struct outcome *failure);
/* For a REQUEST_USER. */
int spawn_describe_user(const struct work *work);

/* Reaps a child that has ended, without waiting. Returns its pid, or 0 if there is none. */
pid_t reap_child(struct outcome *outcome);
/* The same for all of them. Returns whether `pid` was among them. */
bool reap_children(pid_t pid, struct outcome *outcome);
void tell_outcome(int caller, struct outcome outcome);

/* Keeps a pipe empty. Takes it. */
void discard_output(int pipe);
/* The other end of `write_end`, emptied, if that is being discarded; or else -1. */
int discard_take_back(int write_end);

int command_start(struct work *work);
/* Returns its pid, or a negative errno. A job's first tells of the start, with a pid as status. */
pid_t command_fork_subreaper(const struct work *work);
/* Deals with a signal to the init, if a command with IS_LAST runs. Returns whether one does. */
bool command_take_signal(int signal);

/* For a REQUEST_INTERPRETER or a REQUEST_CELL. */
int interpreter_serve(struct work *work);
/* For SIGCHLD. */
void interpreter_reap(void);
/* Whether it is an interpreter, or has come with one. */
bool interpreter_owns(pid_t pid);

/* For every request about jobs. */
int job_serve(struct work *work);
/* Returns how many there are, up to MAX_RUNNING_JOBS. */
size_t jobs_running(pid_t *subreapers);
/* After children have been reaped, and before their numbers can be used again. */
void jobs_forget_empty_groups(void);

/* For a REQUEST_FILES. Takes the socket. */
void file_tool_start(int socket, const struct buffer *text);
/* As jobs_forget_empty_groups(). */
void file_tools_forget_ended(void);
/* Before a dump, since each has a socket that leads outside. */
void file_tools_end(void);

/* For a REQUEST_QUIET. */
bool is_quiet(void);

/* Returns its parent, or 0 if it is gone. */
pid_t read_parent(pid_t pid, bool *has_ended);
void purge_all_but_jobs(void);
/* Kills a child of the guest, and all that is beneath it. */
void purge_beneath(pid_t subreaper);
