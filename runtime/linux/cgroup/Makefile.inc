library_sources += \
	%D%/cgroup.h
