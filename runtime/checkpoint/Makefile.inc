library_sources += \
	%D%/confinement.c \
	%D%/confinement.h \
	%D%/criu.c \
	%D%/criu.h \
	%D%/criu_log.c \
	%D%/criu_log.h \
	%D%/descriptors.c \
	%D%/descriptors.h \
	%D%/dump.c \
	%D%/dump.h \
	%D%/handed.c \
	%D%/handed.h \
	%D%/headroom.c \
	%D%/headroom.h \
	%D%/image_view.c \
	%D%/image_view.h \
	%D%/init_image.c \
	%D%/init_image.h \
	%D%/manifest.c \
	%D%/manifest.h \
	%D%/mount_table.c \
	%D%/mount_table.h \
	%D%/options.c \
	%D%/options.h \
	%D%/outside_mounts.c \
	%D%/outside_mounts.h \
	%D%/process_status.c \
	%D%/process_status.h \
	%D%/request.c \
	%D%/request.h \
	%D%/restore.c \
	%D%/restore.h \
	%D%/stage.c \
	%D%/stage.h \
	%D%/strays.c \
	%D%/strays.h \
	%D%/surroundings.c \
	%D%/surroundings.h \
	%D%/understudy.c \
	%D%/understudy.h \
	%D%/visit.c \
	%D%/visit.h

library_generated += \
	%D%/init_image.pb-c.c \
	%D%/init_image.pb-c.h \
	%D%/rpc.pb-c.c \
	%D%/rpc.pb-c.h

EXTRA_DIST += %D%/init_image.proto %D%/rpc.proto
