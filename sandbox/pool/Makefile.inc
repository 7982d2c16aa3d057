library_sources += \
	%D%/claim.c \
	%D%/folders.h \
	%D%/image.c \
	%D%/image.h \
	%D%/member.c \
	%D%/member.h \
	%D%/output.c \
	%D%/output.h \
	%D%/pool.c \
	%D%/pool.h \
	%D%/refill.c \
	%D%/refill.h \
	%D%/store.c \
	%D%/store.h
