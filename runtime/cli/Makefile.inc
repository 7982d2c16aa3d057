bin_PROGRAMS += runcage
runcage_LDADD = libruncage.a $(library_libs)
runcage_SOURCES = \
	%D%/attach.c \
	%D%/command.h \
	%D%/commands.c \
	%D%/commands.h \
	%D%/features.c \
	%D%/create.c \
	%D%/exec.c \
	%D%/explain.c \
	%D%/foreground.c \
	%D%/foreground.h \
	%D%/kill.c \
	%D%/events.c \
	%D%/ps.c \
	%D%/stats_json.c \
	%D%/stats_json.h \
	%D%/update.c \
	%D%/main.c \
	%D%/notify.c \
	%D%/notify.h \
	%D%/sandbox.c \
	%D%/sandbox.h \
	%D%/sandbox_options.c \
	%D%/options.c \
	%D%/options.h \
	%D%/output.c \
	%D%/output.h \
	%D%/relay.c \
	%D%/relay.h \
	%D%/spec.c \
	%D%/state.c

# The suffix of a link's name picks the profile, for engines that pass no flags.
profile_links = runcage-networked runcage-oci
CLEANFILES += $(profile_links)

all-local: $(profile_links)

$(profile_links): | runcage$(EXEEXT)
	$(AM_V_GEN)ln -sf runcage $@

install-exec-hook:
	for link in $(profile_links); do ln -sf runcage "$(DESTDIR)$(bindir)/$$link"; done

uninstall-hook:
	for link in $(profile_links); do rm -f "$(DESTDIR)$(bindir)/$$link"; done
