library_sources += \
	%D%/devices.c \
	%D%/mount.c \
	%D%/names.c \
	%D%/names.h \
	%D%/plan.c \
	%D%/plan.h \
	%D%/process.c \
	%D%/tier.h
