library_sources += \
	%D%/clone.c \
	%D%/clone.h \
	%D%/enter.c \
	%D%/eval.c \
	%D%/eval.h \
	%D%/exchange.c \
	%D%/exchange.h \
	%D%/files.c \
	%D%/fork.c \
	%D%/host_name.c \
	%D%/host_name.h \
	%D%/open.c \
	%D%/protocol.h \
	%D%/reply.c \
	%D%/reply.h \
	%D%/salvage.c \
	%D%/salvage_files.c \
	%D%/salvage_files.h \
	%D%/session.h \
	%D%/settings.c \
	%D%/settings.h

runcage_init_SOURCES += %D%/inside.h %D%/inside_command.c %D%/inside_serve.c
runcage_init_LDADD = libruncage.a

EXTRA_DIST += %D%/driver.py
library_generated += %D%/driver_bytes.h

%D%/driver_bytes.h: %D%/driver.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
