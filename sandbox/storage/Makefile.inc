library_sources += \
	%D%/copy.c \
	%D%/copy.h \
	%D%/disk.c \
	%D%/disk.h \
	%D%/ext4.c \
	%D%/ext4.h \
	%D%/home.c \
	%D%/home.h \
	%D%/home_layout.h \
	%D%/home_name.c \
	%D%/home_sweep.c \
	%D%/overlay.c \
	%D%/overlay.h \
	%D%/room.c \
	%D%/room.h \
	%D%/store.c \
	%D%/store.h
