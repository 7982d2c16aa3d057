library_sources += \
	%D%/supervisor.c \
	%D%/supervisor.h \
	%D%/supervisor_guard.c \
	%D%/supervisor_loop.c \
	%D%/supervisor_state.h

library_sources += \
	%D%/approval.c \
	%D%/approval.h \
	%D%/call.c \
	%D%/call.h \
	%D%/capture.c \
	%D%/capture.h \
	%D%/config.c \
	%D%/config.h \
	%D%/denials.c \
	%D%/denials.h \
	%D%/guest_tasks.c \
	%D%/guest_tasks.h \
	%D%/janitor.c \
	%D%/janitor.h \
	%D%/meter.c \
	%D%/meter.h \
	%D%/mounts.c \
	%D%/mounts.h \
	%D%/options.c \
	%D%/options.h \
	%D%/programs.c \
	%D%/programs.h \
	%D%/root.c \
	%D%/root.h \
	%D%/root_layout.c \
	%D%/root_layout.h \
	%D%/run.c \
	%D%/run.h \
	%D%/streams.c \
	%D%/streams.h \
	%D%/verdict.c \
	%D%/verdict.h \
	%D%/workspace.h \
	%D%/workspace_copy.c \
	%D%/workspace_list.c \
	%D%/workspace_paths.h

dist_doc_DATA = docs/verdict.schema.json docs/audit.md docs/egress.md
EXTRA_DIST += examples/agent-tool

# Static, so that it runs on any root file system.
pkglibexec_PROGRAMS += runcage-init
runcage_init_SOURCES = %D%/init/main.c %D%/init/protocol.h %D%/init/reap.c %D%/init/reap.h
runcage_init_LDFLAGS = -static-pie -Wl,-z,relro,-z,noexecstack,--gc-sections
