library_sources += \
	%D%/run.c \
	%D%/run.h
