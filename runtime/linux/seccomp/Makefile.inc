library_sources += \
	%D%/filter.h
