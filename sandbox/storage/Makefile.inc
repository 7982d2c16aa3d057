library_sources += \
	%D%/disk.c \
	%D%/disk.h \
	%D%/home.c \
	%D%/home.h \
	%D%/store.c \
	%D%/store.h
