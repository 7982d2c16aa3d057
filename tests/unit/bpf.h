/* Runs a system call filter as the kernel would. Shares no code with what writes them. */
#pragma once

#include <linux/seccomp.h>

#include "runtime/linux/seccomp/filter.h"

uint32_t bpf_run(const struct syscall_filter *filter, const struct seccomp_data *call);

/* The verdict on a call of this architecture: `verdict_on(&filter, CALL_socket, AF_UNIX)`. */
#define verdict_on(filter, number, ...) \
	bpf_run(filter, &(struct seccomp_data){number, NATIVE_AUDIT_ARCH, .args = {__VA_ARGS__}})

#define ALLOWED SECCOMP_RET_ALLOW
#define FAILS_WITH(code) (SECCOMP_RET_ERRNO | (code))
