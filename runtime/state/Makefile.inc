library_sources += \
	%D%/container.c \
	%D%/container.h \
	%D%/ending.c \
	%D%/follow.c \
	%D%/follow.h \
	%D%/name_files.c \
	%D%/name_files.h \
	%D%/notice.c \
	%D%/notice.h \
	%D%/pool_folders.h \
	%D%/record.c \
	%D%/record.h \
	%D%/status.c
