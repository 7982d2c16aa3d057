/* The commands for a session's jobs. */
#pragma once

#include "cli/session.h"

/* For `exec --detach`: prints the job's name. Returns the exit status. */
int start_job(const struct invocation *invocation, struct call call, struct error *err);

extern const struct command session_jobs_command, session_logs_command, session_kill_command;
