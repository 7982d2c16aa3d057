library_sources += \
	%D%/checkpoint.h \
	%D%/container.h \
	%D%/follow.h \
	%D%/lifecycle.h \
	%D%/notice.c \
	%D%/notice.h \
	%D%/pause.h \
	%D%/record.h
