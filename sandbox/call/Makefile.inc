library_sources += \
	%D%/call.c \
	%D%/call.h \
	%D%/capture.c \
	%D%/capture.h \
	%D%/download.c \
	%D%/exchange.c \
	%D%/exchange.h \
	%D%/files.h \
	%D%/level.c \
	%D%/level.h \
	%D%/meter.c \
	%D%/meter.h \
	%D%/old_init.c \
	%D%/old_init.h \
	%D%/reader.c \
	%D%/reply.c \
	%D%/reply.h \
	%D%/stand_in.c \
	%D%/upload.c \
	%D%/verdict.c \
	%D%/verdict.h
