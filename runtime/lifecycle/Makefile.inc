library_sources += \
	%D%/approval.c \
	%D%/approval.h \
	%D%/callbacks.c \
	%D%/checkpoint.c \
	%D%/checkpoint.h \
	%D%/create.c \
	%D%/delete.c \
	%D%/door.c \
	%D%/exec.c \
	%D%/features.c \
	%D%/id_leases.c \
	%D%/id_leases.h \
	%D%/keeper.c \
	%D%/kill.c \
	%D%/leases.c \
	%D%/lifecycle.h \
	%D%/mapped_root.c \
	%D%/monitoring.c \
	%D%/pause.c \
	%D%/prepare.c \
	%D%/restore.c \
	%D%/restoring.c \
	%D%/shared.h \
	%D%/start.c \
	%D%/user_namespace.c \
	%D%/update.c \
	%D%/update_merge.c
