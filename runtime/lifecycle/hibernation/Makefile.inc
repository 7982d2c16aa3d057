library_sources += \
	%D%/end.c \
	%D%/enter.c \
	%D%/hibernation.h \
	%D%/image_store.c \
	%D%/image_store.h \
	%D%/leave.c
