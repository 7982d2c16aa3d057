library_sources += \
	%D%/container.h \
	%D%/lifecycle.h \
	%D%/record.h
