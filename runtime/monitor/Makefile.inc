library_sources += \
	%D%/guard.c \
	%D%/loop.c \
	%D%/state.h \
	%D%/supervisor.c \
	%D%/supervisor.h
