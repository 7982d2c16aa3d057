library_sources += \
	%D%/container.c \
	%D%/container.h \
	%D%/end_report.c \
	%D%/counters.c \
	%D%/counters.h \
	%D%/ending.c \
	%D%/follow.c \
	%D%/follow.h \
	%D%/history.c \
	%D%/history.h \
	%D%/limit_watch.c \
	%D%/limit_watch.h \
	%D%/name_files.c \
	%D%/name_files.h \
	%D%/notice.c \
	%D%/notice.h \
	%D%/pool_folders.h \
	%D%/record.c \
	%D%/record.h \
	%D%/secrets.c \
	%D%/secrets.h \
	%D%/status.c
