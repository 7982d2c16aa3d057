bin_PROGRAMS += runcage
runcage_LDADD = libruncage.a $(library_libs)
runcage_SOURCES = \
	%D%/attach.c \
	%D%/call.c \
	%D%/call.h \
	%D%/checkpoint.c \
	%D%/command.h \
	%D%/commands.c \
	%D%/create.c \
	%D%/creation.h \
	%D%/doctor.c \
	%D%/events.c \
	%D%/exec.c \
	%D%/explain.c \
	%D%/foreground.c \
	%D%/foreground.h \
	%D%/image.c \
	%D%/interrupts.c \
	%D%/kill.c \
	%D%/main.c \
	%D%/notify.c \
	%D%/options.c \
	%D%/output.c \
	%D%/output.h \
	%D%/pause.c \
	%D%/ps.c \
	%D%/podman.c \
	%D%/pool.c \
	%D%/session.c \
	%D%/session.h \
	%D%/session_fork.c \
	%D%/session_forward.c \
	%D%/session_jobs.c \
	%D%/session_jobs.h \
	%D%/session_list.c \
	%D%/sandbox.c \
	%D%/sandbox.h \
	%D%/sandbox_options.c \
	%D%/snapshot.c \
	%D%/spec.c \
	%D%/state.c \
	%D%/stats_json.c \
	%D%/trial.c \
	%D%/trial.h \
	%D%/update.c
