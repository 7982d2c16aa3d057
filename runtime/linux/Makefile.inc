library_sources += \
	%D%/host_survey.h \
	%D%/passwd.c \
	%D%/passwd.h \
	%D%/privilege.c \
	%D%/privilege.h
