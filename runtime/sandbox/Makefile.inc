library_sources += \
	%D%/supervisor.c \
	%D%/supervisor.h
