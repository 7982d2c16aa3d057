man_sources = \
	%D%/containerd-shim-runcage-v2.8.md \
	%D%/runcage-explain.1.md \
	%D%/runcage-profile.5.md \
	%D%/runcage-sandbox.1.md \
	%D%/runcage.1.md
man_pages = $(man_sources:.md=)

EXTRA_DIST += $(man_sources)
CLEANFILES += $(man_pages)

if HAVE_MD2MAN
man_MANS = $(man_pages)
endif

$(man_pages): %: %.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(MD2MAN) -in $< -out $@
