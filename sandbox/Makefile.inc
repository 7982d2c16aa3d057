library_sources += \
	%D%/approval.c \
	%D%/approval.h \
	%D%/config.c \
	%D%/config.h \
	%D%/create.c \
	%D%/options.c \
	%D%/options.h \
	%D%/run.c \
	%D%/run.h
