library_sources += \
	%D%/answer.c \
	%D%/frame.h \
	%D%/stream.c \
	%D%/stream.h
