/* The names and numbers of this architecture's system calls, newer ones than libc's included. */
#pragma once

#include <linux/audit.h>

#if defined __x86_64__
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_X86_64
#define NATIVE_NUMBER(x86_64, arm64) (x86_64)
#elif defined __aarch64__
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_AARCH64
#define NATIVE_NUMBER(x86_64, arm64) (arm64)
#else
#error "runcage needs x86-64 or arm64"
#endif

/* CALL_read and so on. A call that this architecture lacks is NO_CALL. */
enum {
	NO_CALL = -1,
#define CALL(name, x86_64, arm64) CALL_##name = NATIVE_NUMBER(x86_64, arm64),
#include "runtime/linux/seccomp/calls.def"
#undef CALL
};

/* Every ABI numbers its ordinary calls from its own base, and stays below this. */
#define CALL_NUMBER_LIMIT 512

/* x32 shares x86-64's architecture value, and sets this bit in the number. */
#define X32_CALL_BASE 0x40000000U

struct known_call {
	/* Not a pointer, which the loader would have to relocate at each start. */
	char name[26];
	short number;
};

/* Ended by an empty name. */
extern const struct known_call known_calls[];
extern const unsigned known_call_count;

/* NULL for a name that neither architecture has. */
const struct known_call *syscall_find(const char *name);

/* NULL for a number with no call. */
const char *syscall_name(int number);
