library_sources += \
	%D%/copy.c \
	%D%/list.c \
	%D%/paths.h \
	%D%/workspace.h
