library_sources += \
	%D%/draft.c \
	%D%/list.c \
	%D%/paths.c \
	%D%/workspace.h
