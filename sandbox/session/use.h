/* What a caller can do in a session beyond session.h. Each enters it, and leaves it again. */
#pragma once

#include "sandbox/session/session.h"

/* As session_put() and session_get(), for one file's content. The descriptor may block. */
int session_put_stream(struct arena *arena, const struct session_address *address, int stream,
		       const char *name, struct error *err);
int session_get_stream(struct arena *arena, const struct session_address *address, const char *name,
		       int stream, struct error *err);

/*
 * Starts the call's command as a job, which stays behind. If it cannot be run, `job` is NULL and
 * the verdict says why. The call's streams are not used.
 */
int session_start_job(struct arena *arena, const struct session_address *address,
		      const struct call *call, const char **job, struct verdict *verdict,
		      struct error *err);
/*
 * Writes a job's output to the call's streams. If it `follows`, it goes on until the job has
 * ended, and the verdict says how that was.
 */
int session_read_job(struct arena *arena, const struct session_address *address, const char *job,
		     bool follows, const struct call *call, struct verdict *verdict,
		     struct error *err);
struct listed_job {
	/* `status` is "running", "exited", "signaled" or "timeout". */
	const char *name, *status;
	/* As session_read_job() would end, or -1 while it runs. */
	int exit_status;
	string_list command;
	bool is_cut_short;
};
typedef ARRAY(struct listed_job) job_list;
/* The oldest first. The texts are the guest's, and may hold anything. */
int session_list_jobs(struct arena *arena, const struct session_address *address, job_list *jobs,
		      struct error *err);
/* Signals a job's process group. */
int session_signal_job(struct arena *arena, const struct session_address *address, const char *job,
		       int signal, struct error *err);

/*
 * For use.c and job.c: enters a session, checks a call and has it approved. `options` is what to
 * ask of the guest. -EACCES is a no.
 */
int session_admit(struct arena *arena, const struct session_address *address,
		  const struct call *call, struct session *session, struct request_options *options,
		  struct error *err);
/* As in `sandbox`, an approver's no is a command that could not be run. Other errors stay. */
int session_judge_refusal(const struct session *session, int result, struct verdict *verdict,
			  const struct error *err);
