library_sources += \
	%D%/admit.c \
	%D%/blueprint.c \
	%D%/blueprint.h \
	%D%/clone.c \
	%D%/clone.h \
	%D%/enter.c \
	%D%/fork.c \
	%D%/host_name.c \
	%D%/interpreter.c \
	%D%/interpreter.h \
	%D%/interpreter_names.c \
	%D%/job.c \
	%D%/open.c \
	%D%/salvage.c \
	%D%/salvage_files.c \
	%D%/session.h \
	%D%/settings.c \
	%D%/settings.h \
	%D%/store.c \
	%D%/use.c \
	%D%/use.h \
	%D%/waiting.c \
	%D%/waiting.h
