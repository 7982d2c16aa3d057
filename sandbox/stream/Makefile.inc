library_sources += \
	%D%/answer.c \
	%D%/frame.h \
	%D%/options.c \
	%D%/options.h \
	%D%/stream.c \
	%D%/stream.h
