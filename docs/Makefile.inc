# The documents keep their places among each other, so that their links work where they are installed.
documents = README.md SECURITY.md CONTRIBUTING.md $(man_sources) $(patsubst $(srcdir)/%,%,$(filter-out \
	%/Makefile.inc %/__pycache__ %/node_modules %/templates %~, \
	$(wildcard $(srcdir)/docs/* $(srcdir)/examples/*/* $(srcdir)/examples/*/templates/*)))
document_folders = $(sort $(filter-out ./,$(dir $(documents))))

# The examples name the programs under /usr/local, and their copies where they really are.
install-data-local:
	$(MKDIR_P) $(document_folders:%="$(DESTDIR)$(docdir)/%")
	for file in $(documents); do \
		copy="$(DESTDIR)$(docdir)/$$file" mode=644; \
		test ! -x $(srcdir)/$$file || mode=755; \
		sed -E -e 's,/usr/local/libexec/runcage,$(pkglibexecdir),g' \
			-e 's,/usr/local/bin(/runcage|/containerd-shim-runcage|`),$(bindir)\1,g' \
			$(srcdir)/$$file >"$$copy" && chmod $$mode "$$copy" || exit; \
	done

uninstall-local:
	rm -f $(documents:%="$(DESTDIR)$(docdir)/%")
	for folder in $(filter %/templates/,$(document_folders)) $(document_folders) examples ''; do \
		rmdir "$(DESTDIR)$(docdir)/$$folder" 2>/dev/null || true; \
	done
