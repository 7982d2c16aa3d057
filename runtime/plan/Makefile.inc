library_sources += \
	%D%/plan.h
