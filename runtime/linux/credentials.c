#include "runtime/linux/credentials.h"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"

static bool has(uint64_t set, cap_value_t capability)
{
	return set & 1ULL << capability;
}

uint64_t credentials_all(void)
{
	return UINT64_MAX >> (64 - cap_max_bits());
}

uint64_t credentials_grantable(void)
{
	cap_t held = cap_get_proc();
	uint64_t grantable = 0;

	for (cap_value_t capability = 0; held && capability < cap_max_bits(); capability++) {
		cap_flag_value_t permitted = CAP_CLEAR;
		cap_get_flag(held, capability, CAP_PERMITTED, &permitted);
		grantable |= (uint64_t)(permitted == CAP_SET) << capability;
	}
	cap_free(held);
	return grantable;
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

/* libcap counts too few if a call of its own probe fails, and the rest would stay in the set. */
static bool is_known(cap_value_t capability)
{
	return capability < cap_max_bits() || (capability < 64 && cap_get_bound(capability) >= 0);
}

int credentials_take_ids(const struct process_plan *process, bool rootless, struct error *err)
{
	const struct oci_user *user = &process->oci->user;

	for (cap_value_t capability = 0; is_known(capability); capability++)
		if (!has(process->capabilities.bounding, capability) &&
		    cap_drop_bound(capability) < 0)
			return fail(err, -errno, "drop the bounding capabilities");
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
	const uint64_t masks[] = {
		[CAP_EFFECTIVE] = sets->effective,
		[CAP_PERMITTED] = sets->permitted,
		[CAP_INHERITABLE] = sets->inheritable,
	};
	cap_t wanted = cap_init();

	if (!wanted)
		return fail(err, -ENOMEM, "set process.capabilities");
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		for (cap_flag_t flag = 0; flag < COUNT_OF(masks); flag++)
			if (has(masks[flag], capability))
				cap_set_flag(wanted, flag, 1, &capability, CAP_SET);
	int result = or_errno(cap_set_proc(wanted));
	cap_free(wanted);

	/* libcap would first ask about each capability in turn. */
	if (result == 0)
		result = or_errno(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0));
	for (cap_value_t capability = 0; result == 0 && capability < cap_max_bits(); capability++)
		if (has(sets->ambient, capability))
			result = or_errno(cap_set_ambient(capability, CAP_SET));
	return result < 0 ? fail(err, result, "set process.capabilities") : 0;
}
