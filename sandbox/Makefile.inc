library_sources += \
	%D%/account.c \
	%D%/account.h \
	%D%/approval.c \
	%D%/approval.h \
	%D%/config.c \
	%D%/config.h \
	%D%/create.c \
	%D%/ids.c \
	%D%/ids.h \
	%D%/options.c \
	%D%/options.h \
	%D%/run.c \
	%D%/run.h \
	%D%/user.c \
	%D%/user.h
