library_sources += \
	%D%/answer.c \
	%D%/answer.h \
	%D%/frame.h \
	%D%/stream.c \
	%D%/stream.h
