library_sources += \
	%D%/audit.h \
	%D%/decoder.c \
	%D%/decoder.h \
	%D%/part.c \
	%D%/points.c \
	%D%/reader.c

library_generated += \
	%D%/messages.pb-c.c \
	%D%/messages.pb-c.h

EXTRA_DIST += %D%/messages.proto
