library_sources += \
	%D%/end.c \
	%D%/enter.c \
	%D%/hibernation.h \
	%D%/image_store.c \
	%D%/leave.c \
	%D%/warm_store.c \
	%D%/warm_store.h
