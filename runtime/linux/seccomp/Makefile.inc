library_sources += \
	%D%/allowlist.c \
	%D%/cache.c \
	%D%/calls.c \
	%D%/calls.def \
	%D%/calls.h \
	%D%/chmod_helper.c \
	%D%/chmod_helper.h \
	%D%/compile.c \
	%D%/confine.c \
	%D%/decision.c \
	%D%/decision.h \
	%D%/examine.c \
	%D%/examine.h \
	%D%/filter.c \
	%D%/filter.h \
	%D%/libseccomp.c \
	%D%/reader.c \
	%D%/rules.c \
	%D%/rules.h
