library_sources += \
	%D%/audit.c \
	%D%/audit.h \
	%D%/denials.c \
	%D%/denials.h \
	%D%/files.c \
	%D%/files.h \
	%D%/listeners.c \
	%D%/log.c \
	%D%/log.h \
	%D%/reach.c \
	%D%/root_watch.c \
	%D%/root_watch.h \
	%D%/tracer.c \
	%D%/writable.c \
	%D%/writable.h
