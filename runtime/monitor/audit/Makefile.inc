library_sources += \
	%D%/audit.c \
	%D%/audit.h \
	%D%/denials.c \
	%D%/denials.h \
	%D%/dry_run.c \
	%D%/dry_run.h \
	%D%/dry_run_calls.c \
	%D%/files.c \
	%D%/files.h \
	%D%/listeners.c \
	%D%/log.c \
	%D%/log.h \
	%D%/reach.c \
	%D%/refusals.c \
	%D%/refusals.h \
	%D%/registers.h \
	%D%/reported.c \
	%D%/root_watch.c \
	%D%/root_watch.h \
	%D%/root_writes.c \
	%D%/root_writes.h \
	%D%/traced_call.c \
	%D%/traced_call.h \
	%D%/tracer.c \
	%D%/writable.c \
	%D%/writable.h
