# One non-recursive build. Each directory adds to these lists in its own Makefile.inc.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_builddir) $(LOADED_CFLAGS) $(PROTOBUF_C_CFLAGS) \
	$(CARES_CFLAGS) $(OPENSSL_CFLAGS) $(FRONT_CFLAGS) $(OLD_GLIBC_CPPFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DDOCDIR='"$(docdir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"'
LANGUAGE_CFLAGS = -std=gnu11 -fno-strict-aliasing $(WARNING_CFLAGS)
# Every start copies the program. Nothing in it unwinds a stack, and -g gives a debugger its tables.
SIZE_CFLAGS = -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables
AM_CFLAGS = $(LANGUAGE_CFLAGS) $(HARDENING_CFLAGS) $(SIZE_CFLAGS)
AM_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--as-needed,--gc-sections $(PACKING_LDFLAGS)
ARFLAGS = cr

# Every layer below the programs. The unit tests build it again, under the sanitizers.
library_sources =
# What protoc-c writes for the library.
library_generated =
library_libs = $(YAJL_LIBS) $(PROTOBUF_C_LIBS)

noinst_LIBRARIES = libruncage.a
libruncage_a_SOURCES = $(library_sources)
nodist_libruncage_a_SOURCES = $(library_generated)

bin_PROGRAMS =
pkglibexec_PROGRAMS =
dist_pkglibexec_SCRIPTS =
noinst_PROGRAMS =
check_PROGRAMS =
BUILT_SOURCES = $(library_generated)
CLEANFILES = $(library_generated)
EXTRA_DIST = autogen.sh CONTRIBUTING.md README.md SECURITY.md charts debian docs examples scripts tests \
	.clang-format .clang-tidy .flake8 .gitignore .shellcheckrc eslint.config.cjs mypy.ini pytest.ini

# Those folders are taken whole, with whatever a build or an editor has left in them.
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' -o -name '*~' \) \
		-prune -exec rm -r {} +

# The suffix of a link's name picks the profile, for engines that pass no flags.
profile_links = runcage-networked runcage-service runcage-oci
CLEANFILES += $(profile_links)

all-local: $(profile_links)

$(profile_links): | runcage$(EXEEXT)
	$(AM_V_GEN)ln -sf runcage $@

# A session has its init mounted, and needs that very file to hibernate, to wake and to fork. So each
# build of it gets a name of its own, which no later installation replaces, and a link names the newest.
init_folder = $(DESTDIR)$(pkglibexecdir)/init

install-exec-local: runcage-init$(EXEEXT)
	$(MKDIR_P) "$(init_folder)"
	name=runcage-init-$$(sha256sum <$< | cut -c 1-16) && \
	{ test -x "$(init_folder)/$$name" || $(INSTALL_PROGRAM_ENV) $(INSTALL_PROGRAM) $< "$(init_folder)/$$name"; } && \
	ln -sf $$name "$(init_folder)/runcage-init"

install-exec-hook:
	for link in $(profile_links); do ln -sf runcage "$(DESTDIR)$(bindir)/$$link"; done

systemdunitdir = $(prefix)/lib/systemd/system
installed_unit = $(DESTDIR)$(systemdunitdir)/runcage-server.service
EXTRA_DIST += server/runcage-server.service

# bash looks for a completion under the name of the program. The unit names the program's real place.
install-data-hook:
	for link in $(profile_links); do ln -sf runcage "$(DESTDIR)$(bashcompletiondir)/$$link"; done
	$(MKDIR_P) "$(DESTDIR)$(systemdunitdir)"
	sed 's,/usr/local/bin,$(bindir),' $(srcdir)/server/runcage-server.service >"$(installed_unit)"
	chmod 644 "$(installed_unit)"

uninstall-hook:
	rm -f "$(installed_unit)"
	rm -f $(profile_links:%="$(DESTDIR)$(bindir)/%") $(profile_links:%="$(DESTDIR)$(bashcompletiondir)/%")
	rm -rf "$(init_folder)" "$(DESTDIR)$(pkglibexecdir)/runcage-init"
	rmdir "$(DESTDIR)$(pkglibexecdir)" 2>/dev/null || true

# The library alone, for the fuzzers.
.PHONY: library
library: $(library_generated)
	$(MAKE) $(AM_MAKEFLAGS) libruncage.a

%.pb-c.c %.pb-c.h: %.proto
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PROTOC_C) --proto_path=$(top_srcdir) --c_out=. $(top_srcdir)/$*.proto

include base/Makefile.inc
include spec/Makefile.inc
include hooks/Makefile.inc
include runtime/plan/Makefile.inc
include runtime/linux/Makefile.inc
include runtime/linux/cgroup/Makefile.inc
include runtime/linux/mount/Makefile.inc
include runtime/linux/seccomp/Makefile.inc
include runtime/launch/Makefile.inc
include runtime/checkpoint/Makefile.inc
include runtime/tiers/Makefile.inc
include runtime/tiers/gvisor/Makefile.inc
include runtime/tiers/gvisor/audit/Makefile.inc
include runtime/tiers/gvisor/network/Makefile.inc
include runtime/tiers/microvm/Makefile.inc
include runtime/state/Makefile.inc
include runtime/monitor/Makefile.inc
include runtime/monitor/audit/Makefile.inc
include runtime/monitor/egress/Makefile.inc
include runtime/lifecycle/Makefile.inc
include runtime/lifecycle/hibernation/Makefile.inc
include sandbox/Makefile.inc
include sandbox/storage/Makefile.inc
include sandbox/image/Makefile.inc
include sandbox/root/Makefile.inc
include sandbox/workspace/Makefile.inc
include sandbox/stream/Makefile.inc
include sandbox/guest/Makefile.inc
include sandbox/call/Makefile.inc
include sandbox/interpreter/Makefile.inc
include sandbox/session/Makefile.inc
include sandbox/port/Makefile.inc
include sandbox/snapshot/Makefile.inc
include sandbox/pool/Makefile.inc
include cli/Makefile.inc
include shim/Makefile.inc
include server/Makefile.inc
include completions/Makefile.inc
include man/Makefile.inc
include docs/Makefile.inc
include tests/integration/Makefile.inc
include tests/unit/Makefile.inc
