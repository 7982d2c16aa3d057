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

EXTRA_DIST += %D%/driver.py
library_generated += %D%/driver_bytes.h

%D%/driver_bytes.h: %D%/driver.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
