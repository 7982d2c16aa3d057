library_sources += \
	%D%/request.c \
	%D%/run.c \
	%D%/run.h

pkglibexec_PROGRAMS += approve
approve_SOURCES = \
	%D%/approve/main.c \
	%D%/approve/show.c \
	%D%/approve/show.h \
	%D%/approve/terminal.c
approve_LDADD = libruncage.a $(library_libs)
