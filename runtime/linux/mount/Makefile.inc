library_sources += \
	%D%/bind.c \
	%D%/calls.c \
	%D%/calls.h \
	%D%/cgroup_mount.c \
	%D%/copy_up.c \
	%D%/devices.c \
	%D%/mapped_overlay.c \
	%D%/mapped_overlay.h \
	%D%/masks.c \
	%D%/mount.c \
	%D%/no_pivot.c \
	%D%/rootfs.c \
	%D%/rootfs.h \
	%D%/scratch.c \
	%D%/steps.h \
	%D%/table.c \
	%D%/table.h
