man_sources = \
	%D%/containerd-shim-runcage-v2.8.md \
	%D%/runcage-checkpoint.1.md \
	%D%/runcage-create.1.md \
	%D%/runcage-delete.1.md \
	%D%/runcage-doctor.1.md \
	%D%/runcage-events.1.md \
	%D%/runcage-exec.1.md \
	%D%/runcage-explain.1.md \
	%D%/runcage-features.1.md \
	%D%/runcage-image.1.md \
	%D%/runcage-kill.1.md \
	%D%/runcage-list.1.md \
	%D%/runcage-mcp.1.md \
	%D%/runcage-pause.1.md \
	%D%/runcage-pool.1.md \
	%D%/runcage-profile.1.md \
	%D%/runcage-profile.5.md \
	%D%/runcage-ps.1.md \
	%D%/runcage-restore.1.md \
	%D%/runcage-resume.1.md \
	%D%/runcage-run.1.md \
	%D%/runcage-sandbox.1.md \
	%D%/runcage-serve.1.md \
	%D%/runcage-session.1.md \
	%D%/runcage-snapshot.1.md \
	%D%/runcage-spec.1.md \
	%D%/runcage-start.1.md \
	%D%/runcage-state.1.md \
	%D%/runcage-update.1.md \
	%D%/runcage.1.md
man_pages = $(man_sources:.md=)

EXTRA_DIST += $(man_sources)
CLEANFILES += $(man_pages) $(man_aliases)

man_aliases = $(profile_links:%=%D%/%.1)

if HAVE_MD2MAN
man1_MANS = $(filter %.1,$(man_pages)) $(man_aliases)
man5_MANS = $(filter %.5,$(man_pages))
man8_MANS = $(filter %.8,$(man_pages))
endif

$(man_aliases):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '.so man1/runcage.1' >$@

$(man_pages): %: %.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(MD2MAN) -in $< -out $@
