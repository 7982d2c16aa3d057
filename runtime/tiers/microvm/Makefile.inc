library_sources += \
	%D%/enter.c \
	%D%/initrd.c \
	%D%/machine.c \
	%D%/machine.h \
	%D%/microvm.h \
	%D%/open.c \
	%D%/parts.c \
	%D%/plan.c \
	%D%/serial/channels.c \
	%D%/serial/notes.h \
	%D%/serial/serial.c \
	%D%/serial/serial.h \
	%D%/start.c

pkglibexec_PROGRAMS += runcage-vmm
runcage_vmm_LDADD = libruncage.a $(YAJL_LIBS)
runcage_vmm_SOURCES = \
	%D%/vmm/console.c \
	%D%/vmm/guest.c \
	%D%/vmm/helper.c \
	%D%/vmm/loopback.c \
	%D%/vmm/main.c \
	%D%/vmm/orders.c \
	%D%/vmm/processes.c \
	%D%/vmm/qemu.c \
	%D%/vmm/qmp.c \
	%D%/vmm/state.c \
	%D%/vmm/virtiofsd.c \
	%D%/vmm/vmm.h

# It is alone in the initrd, so it is static, and every boot copies it, so it is stripped.
if HAVE_STATIC_YAJL
pkglibexec_PROGRAMS += runcage-agent
endif
runcage_agent_LDADD = libruncage.a $(YAJL_LIBS)
runcage_agent_LDFLAGS = -static-pie -s -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections
runcage_agent_SOURCES = \
	%D%/agent/agent.h \
	%D%/agent/boot.c \
	%D%/agent/cache.c \
	%D%/agent/loopback.c \
	%D%/agent/main.c \
	%D%/agent/processes.c \
	%D%/agent/workload.c
