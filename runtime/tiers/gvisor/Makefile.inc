library_sources += \
	%D%/gvisor.h \
	%D%/init.c \
	%D%/part.h \
	%D%/plan.c \
	%D%/stage.c \
	%D%/trace.c
