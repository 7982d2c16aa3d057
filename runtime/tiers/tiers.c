#include "runtime/tiers/tiers.h"

#include "runtime/launch/child.h"

const struct tier *const tiers[] = {
	[ISOLATION_NAMESPACES] = &namespaces_tier,
	[ISOLATION_GVISOR] = &gvisor_tier,
	[ISOLATION_MICROVM] = &microvm_tier,
	NULL,
};

int tier_choose(const char *name, struct profile *profile, struct error *err)
{
	auto_buffer struct buffer names = {};

	for (int i = 0; name && tiers[i]; i++) {
		if (text_is(name, tiers[i]->name)) {
			profile->isolation = i;
			return 0;
		}
		buffer_printf(&names, "%s%s",
			      !i	     ? ""
			      : tiers[i + 1] ? ", "
					     : " or ",
			      tiers[i]->name);
	}
	return name ? refuse(err, "--isolation: \"%s\" is not %s", name, names.bytes) : 0;
}

int child_build_filter(struct child *child, const struct oci_seccomp *seccomp, struct error *err)
{
	return seccomp ? filter_from_config(child->arena, seccomp, child->launch->filter_cache,
					    &child->config_filter, err)
		       : 0;
}

int tier_refuse(const struct tier *tier, const char *what, struct error *err)
{
	return refuse(err, "isolation %s does not support %s", tier->name, what);
}

int tier_refuse_any(const struct tier *tier, const struct tier_refusal *refusals, size_t count,
		    struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (refusals[i].asked)
			return tier_refuse(tier, refusals[i].what, err);
	return 0;
}

int tier_require(const struct tier *tier, enum tier_feature feature, struct error *err)
{
	static const char *const names[] = {
		[TIER_TASK_LIMIT_UPDATE] = "changing the limit on tasks",
		[TIER_MEMORY_UPDATE] = "changing the limit on memory",
	};

	return tier->lacks & feature ? tier_refuse(tier, names[feature], err) : 0;
}
