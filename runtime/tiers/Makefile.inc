library_sources += \
	%D%/activity.c \
	%D%/activity.h \
	%D%/namespaces.c \
	%D%/orders.c \
	%D%/orders.h \
	%D%/own_kernel.c \
	%D%/own_kernel.h \
	%D%/stage.c \
	%D%/stage.h \
	%D%/tiers.c \
	%D%/tiers.h
