/* What runcage tells the two programs of a microVM: runcage-vmm outside, runcage-agent inside. */
#pragma once

#include "runtime/tiers/orders.h"
#include "spec/config.h"

/* runcage-vmm's root, which is read-only but for MACHINE_RUN. */
#define MACHINE_VMM "/runcage-vmm"
#define MACHINE_KERNEL "/kernel"
#define MACHINE_INITRD "/initrd"
#define MACHINE_SETTINGS "/machine.json"
#define MACHINE_GUEST_SETUP "/guest.json"
#define MACHINE_RUN "/run"
#define MACHINE_EXEC_SOCKET MACHINE_RUN "/exec"
/* With an enum guest_limit: a file whose size is the count, so that root need not read it. */
#define MACHINE_COUNT MACHINE_RUN "/count-%d"
/* virtiofsd's root, which holds only the share. */
#define MACHINE_JAIL "/jail"
/* All that the guest sees of the host's files: there, and in the guest. */
#define MACHINE_SHARE "/share"
#define MACHINE_ROOT MACHINE_SHARE "/root"
#define MACHINE_SHARE_TAG "share"

/* Starts a line on the console. */
#define AGENT_GIVES_UP "runcage-agent: "

/* In the initrd: the modules, each under the number of its turn. */
#define MACHINE_MODULE "module-%d"

/* What runcage-vmm starts with besides the door. The last two may be closed. */
enum machine_fd {
	MACHINE_FD_REPORT = 5,
	MACHINE_FD_LOG,
	MACHINE_FD_ORDERS,
	MACHINE_FD_LIMITS,
	MACHINE_FD_SAVED_STATE,
	MACHINE_FD_KVM,
	MACHINE_FD_END
};

/* With the process as JSON, and its three streams. Its exit status is a second answer. */
#define ORDER_EXEC ORDER_OF_THE_TIER
#define ORDER_EXEC_ON_TERMINAL (ORDER_OF_THE_TIER + 1)
/* On that connection, with the signal's number added. */
#define ORDER_SIGNAL (ORDER_OF_THE_TIER + 2)

struct machine_settings {
	const char *qemu, *firmware, *virtiofsd;
	uint64_t memory;
	uint32_t processors;
	bool is_emulated;
	/* Unless 0, the user and group that QEMU changes to. */
	uint32_t qemu_id;
	/* virtiofsd's. */
	uint64_t capabilities;
	const char *host_name;
	bool has_door, has_terminal, has_egress, is_copy;
};

/* A seccomp filter, with each instruction as one number. */
struct compiled_filter {
	ARRAY(uint64_t) instructions;
	uint32_t flags;
};

struct guest_setup {
	struct oci_config config;
	struct compiled_filter allowlist, filter;
	bool is_hardened, has_door, has_egress;
};

extern const struct schema machine_settings_schema, guest_setup_schema;

#define EMULATION_ADVICE \
	"--microvm-emulate (microvmEmulate in a profile) runs without KVM, slowly and with no more protection than namespaces give"
