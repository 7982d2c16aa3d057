library_sources += \
	%D%/apply.c \
	%D%/apply.h \
	%D%/bpf.c \
	%D%/bpf.h \
	%D%/cgroup.h \
	%D%/create.c \
	%D%/device_rules.c \
	%D%/devices.c \
	%D%/devices.h \
	%D%/enter.c \
	%D%/enter.h \
	%D%/files.c \
	%D%/files.h \
	%D%/freezer.c \
	%D%/hierarchy.c \
	%D%/hierarchy.h \
	%D%/locate.c \
	%D%/mark.c \
	%D%/mark.h \
	%D%/oom.c \
	%D%/processes.c \
	%D%/settings.c \
	%D%/settings.h \
	%D%/stats.c \
	%D%/stats.h \
	%D%/weight.c
