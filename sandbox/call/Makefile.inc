library_sources += \
	%D%/call.c \
	%D%/call.h \
	%D%/capture.c \
	%D%/capture.h \
	%D%/meter.c \
	%D%/meter.h \
	%D%/streams.c \
	%D%/streams.h \
	%D%/verdict.c \
	%D%/verdict.h
