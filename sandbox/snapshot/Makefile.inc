library_sources += \
	%D%/open.c \
	%D%/snapshot.h \
	%D%/store.c \
	%D%/store.h \
	%D%/take.c
