/* The eBPF programs that a v2 cgroup can hold. Failures are negative errnos. */
#pragma once

#include <linux/bpf.h>

#include "base/arena.h"

typedef ARRAY(struct bpf_insn) bpf_program;

/* Takes the place of one that runcage attached there before. Those of others stay in force. */
int cgroup_attach_program(const char *path, enum bpf_prog_type type, enum bpf_attach_type hook,
			  const bpf_program *program);

/* Lets the cgroup's processes bind any port without CAP_NET_BIND_SERVICE. */
int cgroup_allow_low_ports(const char *path);
