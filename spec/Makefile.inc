library_sources += \
	%D%/config.h \
	%D%/host_facts.h \
	%D%/profile.h \
	%D%/resources.h \
	%D%/tighten.h
