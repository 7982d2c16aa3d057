library_sources += \
	%D%/options.h
