library_sources += \
	%D%/gvisor/gvisor.h \
	%D%/gvisor/init.c \
	%D%/gvisor/plan.c \
	%D%/gvisor/stage.c \
	%D%/gvisor/trace.c \
	%D%/namespaces.c \
	%D%/tiers.c \
	%D%/tiers.h
