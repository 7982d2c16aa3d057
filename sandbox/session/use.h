/* What a caller can do in a session beyond session.h. Each enters it, and leaves it again. */
#pragma once

#include "sandbox/session/session.h"

/* As session_put() and session_get(), for one file's content. The descriptor may block. */
int session_put_stream(struct arena *arena, const struct session_address *address, int stream,
		       const char *name, struct error *err);
int session_get_stream(struct arena *arena, const struct session_address *address, const char *name,
		       int stream, struct error *err);

/*
 * Returns a stream for stream/file_packets.h. `user` may be NULL. The session stays entered, for
 * the caller to leave when the stream is done with, since a pause or a dump would cut that.
 */
int session_open_file_tool(struct arena *arena, const struct session_address *address,
			   const char *user, struct session *session, struct error *err);

struct job_handle {
	/* As `job` in struct request_options. */
	const char *name;
	/* Unless 0, the caller's: see guest/job_log.h. */
	uint32_t bookmark;
	/* As the guest says, at a start and in session_control_job(). */
	uint32_t pid;
	bool has_terminal;
};

/*
 * Starts the call's command as a job, which stays behind. If it cannot be run, it gets no name and
 * the verdict says why. The call's streams are not used.
 */
int session_start_job(struct arena *arena, const struct session_address *address,
		      const struct call *call, struct job_handle *job, struct verdict *verdict,
		      struct error *err);
/*
 * Writes a job's output to the call's streams. If it `follows`, it goes on until the job has
 * ended, and the verdict says how that was.
 */
int session_read_job(struct arena *arena, const struct session_address *address,
		     const struct job_handle *job, bool follows, const struct call *call,
		     struct verdict *verdict, struct error *err);
/* The call has the input to feed, or the terminal's size. -ENOENT unless the job runs. */
int session_control_job(struct arena *arena, const struct session_address *address,
			struct job_handle *job, enum job_action action, const struct call *call,
			struct error *err);
/* The guest's own bytes, unchecked: see REQUEST_RUNNING_JOBS. */
int session_list_running_jobs(struct arena *arena, const struct session_address *address,
			      struct captured *packets, struct error *err);
/* For a session that has been entered: 1 if its guest knows of nothing under way, or else 0. */
int session_is_quiet(struct session *session, struct error *err);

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
