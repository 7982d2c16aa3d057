library_sources += \
	%D%/update.c \
	%D%/update.h \
	%D%/update_merge.c \
	%D%/checkpoint.h \
	%D%/container.h \
	%D%/follow.h \
	%D%/lifecycle.h \
	%D%/notice.c \
	%D%/notice.h \
	%D%/pause.h \
	%D%/record.h
