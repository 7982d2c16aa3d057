library_sources += \
	%D%/callbacks.c \
	%D%/checkpoint.h \
	%D%/container.c \
	%D%/container.h \
	%D%/create.c \
	%D%/delete.c \
	%D%/exec.c \
	%D%/features.c \
	%D%/features.h \
	%D%/follow.h \
	%D%/kill.c \
	%D%/lifecycle.h \
	%D%/notice.c \
	%D%/notice.h \
	%D%/pause.h \
	%D%/prepare.c \
	%D%/record.c \
	%D%/record.h \
	%D%/shared.h \
	%D%/start.c \
	%D%/status.c \
	%D%/update.c \
	%D%/update.h \
	%D%/update_merge.c
