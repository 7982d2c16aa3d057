library_sources += \
	%D%/chmod.c \
	%D%/idle.c \
	%D%/loop.c \
	%D%/monitor.c \
	%D%/monitor.h \
	%D%/state.h
