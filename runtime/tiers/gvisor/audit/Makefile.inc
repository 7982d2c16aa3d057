library_sources += \
	%D%/part.c
