library_sources += \
	%D%/channel.c \
	%D%/channel.h \
	%D%/child.c \
	%D%/child.h \
	%D%/gate.c \
	%D%/gate.h \
	%D%/launch.c \
	%D%/launch.h \
	%D%/parent.c \
	%D%/parent.h \
	%D%/set_up.c \
	%D%/workload.c
