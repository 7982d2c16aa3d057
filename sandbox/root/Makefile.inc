library_sources += \
	%D%/layout.c \
	%D%/layout.h \
	%D%/mounts.c \
	%D%/mounts.h \
	%D%/own.c \
	%D%/own.h \
	%D%/owners.c \
	%D%/owners.h \
	%D%/programs.c \
	%D%/programs.h \
	%D%/root.c \
	%D%/root.h \
	%D%/write.c
