bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions

bashcompletion_DATA = %D%/runcage
dist_zshcompletion_DATA = %D%/_runcage
EXTRA_DIST += %D%/runcage.bash
CLEANFILES += %D%/runcage

%D%/runcage: %D%/runcage.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp $< $@
