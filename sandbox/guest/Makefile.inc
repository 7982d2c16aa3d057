library_sources += \
	%D%/changes.c \
	%D%/changes.h \
	%D%/folder.c \
	%D%/folder.h \
	%D%/serve.c \
	%D%/serve.h \
	%D%/transfer.c \
	%D%/transfer.h

# Static, so that it runs on any root file system.
noinst_PROGRAMS += runcage-init
runcage_init_SOURCES = \
	%D%/command.c \
	%D%/connect.c \
	%D%/connect.h \
	%D%/discard.c \
	%D%/family.c \
	%D%/family.h \
	%D%/file_tools.c \
	%D%/files/content.c \
	%D%/files/entry.c \
	%D%/files/tool.c \
	%D%/files/tool.h \
	%D%/files/watch.c \
	%D%/interpreter.c \
	%D%/job.c \
	%D%/job.h \
	%D%/job_control.c \
	%D%/job_list.c \
	%D%/job_log.c \
	%D%/job_log.h \
	%D%/localhost.c \
	%D%/localhost.h \
	%D%/login.c \
	%D%/login.h \
	%D%/main.c \
	%D%/process.h \
	%D%/purge.c \
	%D%/quiet.c \
	%D%/spawn.c
runcage_init_LDADD = libruncage.a
runcage_init_LDFLAGS = -static-pie -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections

pkglibexec_PROGRAMS += runcage-localhost
runcage_localhost_SOURCES = %D%/localhost.c %D%/localhost.h %D%/localhost_main.c
runcage_localhost_LDADD = libruncage.a
runcage_localhost_LDFLAGS = $(runcage_init_LDFLAGS)
