library_sources += \
	%D%/host_paths.c \
	%D%/host_paths.h \
	%D%/host_survey.c \
	%D%/bpf_ring.c \
	%D%/bpf_ring.h \
	%D%/host_survey.h \
	%D%/passwd.c \
	%D%/passwd.h \
	%D%/privilege.c \
	%D%/resctrl.c \
	%D%/resctrl.h \
	%D%/privilege.h
