library_sources += \
	%D%/answer.c \
	%D%/file_packets.h \
	%D%/frame.h \
	%D%/options.c \
	%D%/options.h \
	%D%/packet.c \
	%D%/packet.h \
	%D%/stream.c \
	%D%/stream.h
