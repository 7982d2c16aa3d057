library_sources += \
	%D%/image.c \
	%D%/image.h
