driver_modules = \
	%D%/cells.py \
	%D%/copies.py \
	%D%/display.py \
	%D%/errors.py \
	%D%/figures.py \
	%D%/imports.py \
	%D%/kernel.py \
	%D%/outputs.py \
	%D%/protocol.py \
	%D%/tasks.py \
	%D%/variables.py

# A file of its own, since every start copies runcage's binary.
pkglibexec_SCRIPTS = runcage-driver
CLEANFILES += runcage-driver
EXTRA_DIST += $(driver_modules) %D%/__init__.py %D%/loader.py

runcage-driver: %D%/loader.py $(driver_modules)
	$(AM_V_GEN){ cat $<; for file in $(filter-out $<,$^); do \
		printf "SOURCES['%s'] = %s" "$$(basename $$file .py)" "'''"; \
		sed "s/[\\']/\\\\&/g" $$file; echo "'''"; \
	done; } >$@ && chmod +x $@
