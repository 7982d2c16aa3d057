library_sources += \
	%D%/bridge.c \
	%D%/bridge.h \
	%D%/carrier.c \
	%D%/carrier.h \
	%D%/forward.c \
	%D%/forward.h \
	%D%/listener.c \
	%D%/listener.h \
	%D%/port.c \
	%D%/port.h
