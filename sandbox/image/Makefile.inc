library_sources += \
	%D%/accounts.c \
	%D%/catalog.c \
	%D%/catalog.h \
	%D%/collect.c \
	%D%/image.c \
	%D%/image.h \
	%D%/leases.c \
	%D%/pull.c \
	%D%/pull.h \
	%D%/reference.c \
	%D%/reference.h

pkglibexec_PROGRAMS += runcage-pull
runcage_pull_CPPFLAGS = $(AM_CPPFLAGS) $(ARCHIVE_CFLAGS)
runcage_pull_LDADD = libruncage.a $(YAJL_LIBS) $(ARCHIVE_LIBS)
runcage_pull_SOURCES = \
	%D%/puller/accounts.c \
	%D%/puller/download.c \
	%D%/puller/draft.c \
	%D%/puller/entries.c \
	%D%/puller/jail.c \
	%D%/puller/layer.c \
	%D%/puller/main.c \
	%D%/puller/manifest.c \
	%D%/puller/puller.h \
	%D%/puller/tree.c \
	%D%/puller/tree.h \
	%D%/puller/watch.c
