library_sources += \
	%D%/link.c \
	%D%/localhost.c \
	%D%/network.h \
	%D%/part.c \
	%D%/pod.c \
	%D%/relay_addresses.h
