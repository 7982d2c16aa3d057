library_sources += \
	%D%/activity.h \
	%D%/audit.c \
	%D%/audit.h \
	%D%/denials.c \
	%D%/denials.h \
	%D%/files.c \
	%D%/files.h \
	%D%/listeners.c \
	%D%/listeners.h \
	%D%/log.c \
	%D%/log.h \
	%D%/reach.c \
	%D%/reach.h \
	%D%/tracer.c \
	%D%/tracer.h \
	%D%/writable.c \
	%D%/writable.h
