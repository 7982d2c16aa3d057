library_sources += \
	%D%/address.c \
	%D%/confine.c \
	%D%/dns_message.c \
	%D%/dns_message.h \
	%D%/egress.h \
	%D%/helper.c \
	%D%/helper.h \
	%D%/http_head.c \
	%D%/inspection.c \
	%D%/inspection.h \
	%D%/reader.h \
	%D%/tls_head.c

pkglibexec_PROGRAMS += runcage-egress
runcage_egress_LDADD = libruncage.a $(CARES_LIBS)
runcage_egress_SOURCES = \
	%D%/connection.c \
	%D%/connection.h \
	%D%/dialer.c \
	%D%/main.c \
	%D%/names.c \
	%D%/names.h \
	%D%/relay.c \
	%D%/resolver.c
