library_sources += \
	%D%/chmod.c \
	%D%/idle.c \
	%D%/idle.h \
	%D%/loop.c \
	%D%/monitor.c \
	%D%/monitor.h \
	%D%/state.h
