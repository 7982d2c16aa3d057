library_sources += \
	%D%/end.c \
	%D%/enter.c \
	%D%/follow.c \
	%D%/follow.h \
	%D%/hibernation.h \
	%D%/image_store.c \
	%D%/image_store.h \
	%D%/leave.c
