library_sources += \
	%D%/claim.c \
	%D%/fill.c \
	%D%/image.c \
	%D%/image.h \
	%D%/member.c \
	%D%/member.h \
	%D%/pool.c \
	%D%/pool.h \
	%D%/priority.c \
	%D%/priority.h \
	%D%/refill.c \
	%D%/shelf.c \
	%D%/shelf.h \
	%D%/store.c \
	%D%/store.h \
	%D%/sweep.c \
	%D%/sweep.h
