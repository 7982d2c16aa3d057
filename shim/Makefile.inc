shim_protos = \
	%D%/wire/common.proto \
	%D%/wire/events.proto \
	%D%/wire/metrics.proto \
	%D%/wire/task.proto
shim_generated = $(shim_protos:.proto=.pb-c.c) $(shim_protos:.proto=.pb-c.h)
BUILT_SOURCES += $(shim_generated)
CLEANFILES += $(shim_generated)
EXTRA_DIST += $(shim_protos)

# The parsers are in the library, where the unit tests and the fuzzers find them.
library_sources += \
	%D%/idle/traffic.c \
	%D%/idle/traffic.h \
	%D%/ttrpc.c \
	%D%/ttrpc.h \
	%D%/uri.c \
	%D%/uri.h

bin_PROGRAMS += containerd-shim-runcage-v2
containerd_shim_runcage_v2_LDADD = libruncage.a $(library_libs)
nodist_containerd_shim_runcage_v2_SOURCES = $(shim_generated)
containerd_shim_runcage_v2_SOURCES = \
	%D%/copier.c \
	%D%/daemon.c \
	%D%/daemon.h \
	%D%/events.c \
	%D%/events.h \
	%D%/idle/idle.c \
	%D%/idle/idle.h \
	%D%/idle/queue.c \
	%D%/idle/sentry.c \
	%D%/idle/sentry.h \
	%D%/idle/sleeper.c \
	%D%/idle/tap.c \
	%D%/link.c \
	%D%/link.h \
	%D%/logger.c \
	%D%/main.c \
	%D%/make.c \
	%D%/message.c \
	%D%/message.h \
	%D%/methods/adjust.c \
	%D%/methods/create.c \
	%D%/methods/delete.c \
	%D%/methods/exec.c \
	%D%/methods/kill.c \
	%D%/methods/observe.c \
	%D%/methods/pause.c \
	%D%/metrics.c \
	%D%/oom.c \
	%D%/options.c \
	%D%/options.h \
	%D%/process.c \
	%D%/process.h \
	%D%/rootfs.c \
	%D%/server.c \
	%D%/server.h \
	%D%/service.c \
	%D%/service.h \
	%D%/store.c \
	%D%/store.h \
	%D%/streams.c \
	%D%/streams.h \
	%D%/task.c \
	%D%/task.h \
	%D%/termination.c \
	%D%/warm/key.c \
	%D%/warm/parent.c \
	%D%/warm/save.c \
	%D%/warm/warm.h \
	%D%/worker.c

# BUILT_SOURCES alone does not cover a make of only this program.
$(containerd_shim_runcage_v2_OBJECTS): | $(shim_generated)
