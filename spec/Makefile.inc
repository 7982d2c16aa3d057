library_sources += \
	%D%/config.h \
	%D%/config_check.c \
	%D%/config_schema.c \
	%D%/host_facts.h \
	%D%/limit.c \
	%D%/limit.h \
	%D%/process_check.c \
	%D%/process_schema.c \
	%D%/profile.c \
	%D%/profile.h \
	%D%/profile_schema.c \
	%D%/profile_schema.h \
	%D%/resources.h \
	%D%/resources_schema.c \
	%D%/sysctl.c \
	%D%/sysctl.h \
	%D%/tighten.h
