library_sources += \
	%D%/gvisor.h \
	%D%/init.c \
	%D%/init.h \
	%D%/obstacles.c \
	%D%/orders.c \
	%D%/part.h \
	%D%/plan.c \
	%D%/reports.c \
	%D%/reports.h \
	%D%/runsc.c \
	%D%/stage.c \
	%D%/trace.c
