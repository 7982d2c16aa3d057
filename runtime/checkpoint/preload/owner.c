/* Stands in for libc's syscall(), through which CRIU makes the two calls that need the owner. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/checkpoint/preload/parts.h"

static long (*real_syscall)(long number, ...);
static long owner;

void owner_set(uid_t uid)
{
	owner = uid;
}

static long call(long number, const long *a)
{
	return real_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* Only the effective id changes. The child of a clone keeps it, until it becomes root inside. */
static long call_as_owner(long number, const long *arguments)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
	int dumpable = prctl(PR_GET_DUMPABLE);

	if (real_syscall(SYS_capget, &header, held) < 0 ||
	    real_syscall(SYS_setresuid, -1L, owner, -1L) < 0)
		return -1;
	real_syscall(SYS_setfsuid, 0L);
	long result = real_syscall(SYS_capset, &header, held) ?: call(number, arguments);
	int cause = errno;
	bool is_child = number == SYS_clone3 && result == 0;
	if (!is_child && real_syscall(SYS_setresuid, -1L, 0L, -1L) < 0)
		abort();
	/* The child writes to its own files in /proc, which this way stay root's. */
	prctl(PR_SET_DUMPABLE, is_child ? 0 : dumpable);
	errno = cause;
	return result;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
REPLACES_LIBC long syscall(long number, ...)
{
	long arguments[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	if (!real_syscall)
		real_syscall = dlsym(RTLD_NEXT, "syscall");
	const struct clone_args *clone = number == SYS_clone3 ? (void *)arguments[0] : NULL;
	if (owner && clone && arguments[1] >= CLONE_ARGS_SIZE_VER0 && clone->flags & CLONE_NEWUSER)
		return call_as_owner(number, arguments);

	long result = call(number, arguments);
	/* A root without CAP_SYS_RESOURCE can read the rlimits there only as the owner. */
	if (owner && number == SYS_prlimit64 && result < 0 && errno == EPERM)
		return call_as_owner(number, arguments);
	return result;
}
