library_sources += \
	%D%/approval.c \
	%D%/approval.h \
	%D%/config.c \
	%D%/config.h \
	%D%/janitor.c \
	%D%/janitor.h \
	%D%/options.c \
	%D%/options.h \
	%D%/run.c \
	%D%/run.h

# Static, so that it runs on any root file system.
noinst_PROGRAMS += runcage-init
runcage_init_SOURCES = %D%/guest/main.c %D%/guest/protocol.h %D%/guest/reap.c %D%/guest/reap.h
runcage_init_LDFLAGS = -static-pie -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections
