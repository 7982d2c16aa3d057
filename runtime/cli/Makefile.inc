bin_PROGRAMS += runcage
runcage_LDADD = libruncage.a $(library_libs)
runcage_SOURCES = \
	%D%/command.h \
	%D%/commands.c \
	%D%/commands.h \
	%D%/foreground.h \
	%D%/main.c \
	%D%/options.c \
	%D%/options.h \
	%D%/spec.c \
	%D%/output.c \
	%D%/output.h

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
