library_sources += \
	%D%/claim.c \
	%D%/folders.h \
	%D%/image.c \
	%D%/image.h \
	%D%/member.c \
	%D%/member.h \
	%D%/pool.c \
	%D%/pool.h \
	%D%/refill.c \
	%D%/store.c \
	%D%/store.h
