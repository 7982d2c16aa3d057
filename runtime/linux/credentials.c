#include "runtime/linux/credentials.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

/* The kernel's calls themselves: loading libcap would cost every command a tenth of a millisecond.
 */
static struct __user_cap_header_struct own_header(void)
{
	return (struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3};
}

uint64_t credentials_all(void)
{
	int last = 63;

	while (last > CAP_CHECKPOINT_RESTORE && prctl(PR_CAPBSET_READ, last) < 0 && errno == EINVAL)
		last--;
	return UINT64_MAX >> (63 - last);
}

uint64_t credentials_grantable(void)
{
	struct __user_cap_header_struct header = own_header();
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, held);
	return (uint64_t)held[1].permitted << 32 | held[0].permitted;
}

int credentials_set_capabilities(const struct capability_sets *sets)
{
	struct __user_cap_header_struct header = own_header();
	const struct __user_cap_data_struct halves[] = {
		{sets->effective, sets->permitted, sets->inheritable},
		{sets->effective >> 32, sets->permitted >> 32, sets->inheritable >> 32},
	};

	return or_errno(syscall(SYS_capset, &header, halves));
}

int credentials_act_as(uid_t uid, struct error *err)
{
	struct __user_cap_header_struct header = own_header();
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {};

	if (syscall(SYS_capget, &header, held) < 0 || seteuid(uid) < 0 ||
	    syscall(SYS_capset, &header, held) < 0)
		return fail(err, -errno, "act as user %u", uid);
	setfsuid(0);
	return 0;
}

int credentials_become_namespace_root(const struct oci_user *user, struct error *err)
{
	/* EINVAL means that the namespace has no id 0. */
	if (setresgid(0, 0, 0) < 0 &&
	    (errno != EINVAL || !user || setresgid(user->gid, user->gid, user->gid) < 0))
		return fail(err, -errno, "take a group of the user namespace");
	if (setresuid(0, 0, 0) < 0 &&
	    (errno != EINVAL || !user || setresuid(user->uid, user->uid, user->uid) < 0))
		return fail(err, -errno, "become the root of the user namespace");
	return 0;
}

int credentials_take_ids(const struct process_plan *process, bool rootless, struct error *err)
{
	const struct oci_user *user = &process->oci->user;

	for (int capability = 0; capability < 64; capability++) {
		if (process->capabilities.bounding & 1ULL << capability ||
		    prctl(PR_CAPBSET_DROP, capability) == 0)
			continue;
		/* Past the last one that the kernel knows. Linux 5.15 knows all that are named. */
		if (errno == EINVAL && capability > CAP_CHECKPOINT_RESTORE)
			break;
		return fail(err, -errno, "drop the bounding capabilities");
	}
	/* A user namespace that an ordinary user mapped alone keeps that user's groups. */
	if (setgroups(user->additional_gids.count, user->additional_gids.items) < 0 &&
	    !(rootless && errno == EPERM))
		return fail(err, -errno, "set process.user.additionalGids");
	if (setresgid(user->gid, user->gid, user->gid) < 0)
		return fail(err, -errno, "change to group %u", user->gid);
	if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresuid(user->uid, user->uid, user->uid) < 0)
		return fail(err, -errno, "change to user %u", user->uid);
	return 0;
}

int credentials_take_capabilities(const struct process_plan *process, struct error *err)
{
	const struct capability_sets *sets = &process->capabilities;
	int result = credentials_set_capabilities(sets)
			     ?: or_errno(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0));

	for (int capability = 0; result == 0 && capability < 64; capability++)
		if (sets->ambient & 1ULL << capability)
			result = or_errno(
				prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0));
	return result < 0 ? fail(err, result, "set process.capabilities") : 0;
}
