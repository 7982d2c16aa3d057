#include "runtime/linux/seccomp/filter.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/linux/seccomp/rules.h"

int filter_from_config(struct arena *arena, const struct oci_seccomp *seccomp, const char *cache,
		       struct syscall_filter *filter, struct error *err)
{
	auto_buffer struct buffer key = {};
	struct rule_set set;
	bool warned = false;

	*filter = (struct syscall_filter){};
	if (!seccomp)
		return 0;
	if (rules_from_config(arena, seccomp, &set, err) < 0)
		return err->code;
	filter->flags = set.flags;

	filter_cache_key(&set, &key);
	if (cache && filter_cache_get(arena, cache, &key, filter))
		return 0;
	if (rules_compile(arena, &set, filter, &warned, err) < 0)
		return fail_within(err, "linux.seccomp");
	/* A hit would be silent, and the warning is due at every start. */
	if (cache && !warned)
		filter_cache_put(arena, cache, &key, libseccomp_path(), filter);
	return 0;
}

int filter_install(const struct syscall_filter *filter, int *listener, struct error *err)
{
	struct sock_fprog program = {filter->count, filter->instructions};

	*listener = -1;
	if (!filter->instructions)
		return 0;
	long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, filter->flags, &program);
	if (result < 0)
		return fail(err, -errno, "load the system call filter");
	if (filter->flags & SECCOMP_FILTER_FLAG_NEW_LISTENER)
		*listener = (int)result;
	return 0;
}
