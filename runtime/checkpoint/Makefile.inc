library_sources += \
	%D%/confinement.c \
	%D%/confinement.h \
	%D%/criu.c \
	%D%/criu.h \
	%D%/criu_log.c \
	%D%/criu_spawn.c \
	%D%/descriptors.c \
	%D%/dump.c \
	%D%/dump.h \
	%D%/entered_namespaces.c \
	%D%/entered_namespaces.h \
	%D%/headroom.c \
	%D%/held_files.c \
	%D%/image_entries.c \
	%D%/image_entries.h \
	%D%/image_review.c \
	%D%/image_view.c \
	%D%/inode_numbers.c \
	%D%/kernel_files.c \
	%D%/kernel_files.h \
	%D%/listeners.c \
	%D%/listeners.h \
	%D%/manifest.c \
	%D%/manifest.h \
	%D%/manifest_schema.c \
	%D%/memory/image_layout.c \
	%D%/memory/layout.c \
	%D%/memory/layout.h \
	%D%/memory/lend.c \
	%D%/memory/live_layout.c \
	%D%/memory/pager.c \
	%D%/memory/pager.h \
	%D%/memory/paging.c \
	%D%/memory/paging.h \
	%D%/memory/space.c \
	%D%/memory/space.h \
	%D%/memory/supply.c \
	%D%/memory/table.c \
	%D%/memory/table.h \
	%D%/memory/zygote.c \
	%D%/memory/zygote.h \
	%D%/memory/zygote_protocol.h \
	%D%/namespace_links.c \
	%D%/obstacles/descriptors.c \
	%D%/obstacles/family.c \
	%D%/obstacles/ipc.c \
	%D%/obstacles/mounts.c \
	%D%/obstacles/names.c \
	%D%/obstacles/obstacles.h \
	%D%/obstacles/protection_keys.c \
	%D%/obstacles/sockets.c \
	%D%/obstacles/strays.c \
	%D%/obstacles/terminals.c \
	%D%/open_files.c \
	%D%/open_files.h \
	%D%/options.c \
	%D%/options.h \
	%D%/outside_mounts.c \
	%D%/patience.c \
	%D%/preload/preload.h \
	%D%/process_status.c \
	%D%/process_status.h \
	%D%/request.c \
	%D%/request.h \
	%D%/restore.c \
	%D%/restore.h \
	%D%/size.c \
	%D%/skeleton.c \
	%D%/stage.c \
	%D%/stage.h \
	%D%/standstill.c \
	%D%/subject.h \
	%D%/supplied_mounts.c \
	%D%/supply.h \
	%D%/surroundings.c \
	%D%/surroundings.h \
	%D%/tar/folders.c \
	%D%/tar/folders.h \
	%D%/tar/supply.c \
	%D%/tar/tar.h

library_generated += \
	%D%/images.pb-c.c \
	%D%/images.pb-c.h \
	%D%/rpc.pb-c.c \
	%D%/rpc.pb-c.h

EXTRA_DIST += %D%/images.proto %D%/rpc.proto

pkglibexec_PROGRAMS += runcage-tar
runcage_tar_LDADD = libruncage.a
runcage_tar_SOURCES = %D%/tar/jail.c %D%/tar/main.c %D%/tar/numbering.c

pkglibexec_PROGRAMS += runcage-criu.so
runcage_criu_so_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
runcage_criu_so_LDFLAGS = -shared -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--gc-sections,--no-undefined
runcage_criu_so_SOURCES = \
	%D%/memory/table.c \
	%D%/preload/content.c \
	%D%/preload/main.c \
	%D%/preload/owner.c \
	%D%/preload/parts.h \
	%D%/preload/regions.c \
	%D%/preload/windows.c \
	%D%/preload/zygote.c \
	base/arena.c \
	base/file.c \
	base/path.c \
	base/process.c \
	base/socket.c \
	base/title.c
