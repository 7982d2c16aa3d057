library_sources += \
	%D%/address.c \
	%D%/confine.c \
	%D%/denied.c \
	%D%/denied.h \
	%D%/dns_message.c \
	%D%/dns_message.h \
	%D%/egress.h \
	%D%/helper.c \
	%D%/helper.h \
	%D%/http_head.c \
	%D%/injection.c \
	%D%/injection.h \
	%D%/inspection.c \
	%D%/inspection.h \
	%D%/reader.h \
	%D%/secret_files.c \
	%D%/secret_files.h \
	%D%/tls_head.c

egress_sources = \
	%D%/connection.c \
	%D%/connection.h \
	%D%/dialer.c \
	%D%/names.c \
	%D%/names.h \
	%D%/relay.c \
	%D%/resolver.c \
	%D%/split.c

pkglibexec_PROGRAMS += runcage-egress runcage-egress-tls
runcage_egress_LDADD = libruncage.a $(CARES_LIBS)
runcage_egress_SOURCES = $(egress_sources) %D%/main.c
runcage_egress_tls_LDADD = libruncage.a $(CARES_LIBS) $(OPENSSL_LIBS)
runcage_egress_tls_SOURCES = \
	$(egress_sources) \
	%D%/tls/contexts.c \
	%D%/tls/contexts.h \
	%D%/tls/identity.c \
	%D%/tls/main.c \
	%D%/tls/tunnel.c \
	%D%/tls/tunnel.h
