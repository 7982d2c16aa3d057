library_sources += \
	%D%/launch.h
