/* From the config's device rules to a policy. */
#include "runtime/linux/cgroup/devices.h"

const char *device_access_text(unsigned access)
{
	static const char *const texts[] = {"", "m", "r", "rm", "w", "wm", "rw", "rwm"};

	return texts[access & ALL_DEVICE_ACCESS];
}

static int parse_rule(const struct oci_device_rule *rule, struct device_range *range,
		      struct error *err)
{
	const char *type = text_is_empty(rule->type) ? "a" : rule->type;
	const char *access = text_is_empty(rule->access) ? "rwm" : rule->access;

	*range = (struct device_range){
		.type = type[0],
		.major = rule->major.set ? rule->major.value : ANY_DEVICE,
		.minor = rule->minor.set ? rule->minor.value : ANY_DEVICE,
		.access = (strchr(access, 'r') ? BPF_DEVCG_ACC_READ : 0) |
			  (strchr(access, 'w') ? BPF_DEVCG_ACC_WRITE : 0) |
			  (strchr(access, 'm') ? BPF_DEVCG_ACC_MKNOD : 0),
	};
	if (type[1] || !strchr("abc", type[0]))
		return refuse(err, "the type \"%s\" is not a, b or c", type);
	if (access[strspn(access, "rwm")])
		return refuse(err, "the access \"%s\" is not made of r, w and m", access);
	if (range->major < ANY_DEVICE || range->major > INT32_MAX || range->minor < ANY_DEVICE ||
	    range->minor > INT32_MAX)
		return refuse(err, "a device number is out of range");
	return 0;
}

static bool covers(const struct device_range *wide, const struct device_range *narrow)
{
	return wide->type == narrow->type &&
	       (wide->major == ANY_DEVICE || wide->major == narrow->major) &&
	       (wide->minor == ANY_DEVICE || wide->minor == narrow->minor);
}

static bool overlap(const struct device_range *one, const struct device_range *other)
{
	return one->type == other->type && one->access & other->access &&
	       (one->major == ANY_DEVICE || other->major == ANY_DEVICE ||
		one->major == other->major) &&
	       (one->minor == ANY_DEVICE || other->minor == ANY_DEVICE ||
		one->minor == other->minor);
}

static int add_range(struct arena *arena, struct device_policy *policy, bool allow,
		     const struct device_range *range, struct error *err)
{
	if (allow == policy->allows_by_default) {
		for_each(exception, policy->exceptions)
			if (covers(range, exception))
				exception->access &= ~range->access;
			else if (overlap(range, exception))
				return refuse(
					err,
					"it takes back a part of an earlier rule with a wildcard, which a cgroup cannot express");
		return 0;
	}
	for_each(exception, policy->exceptions)
		if (covers(range, exception) && covers(exception, range)) {
			exception->access |= range->access;
			return 0;
		}
	*array_push(arena, &policy->exceptions) = *range;
	return 0;
}

static int add_rule(struct arena *arena, struct device_policy *policy,
		    const struct oci_device_rule *rule, struct error *err)
{
	struct device_range range;

	if (parse_rule(rule, &range, err) < 0)
		return err->code;
	if (range.type != 'a')
		return add_range(arena, policy, rule->allow, &range, err);
	if (range.major == ANY_DEVICE && range.minor == ANY_DEVICE &&
	    range.access == ALL_DEVICE_ACCESS) {
		*policy = (struct device_policy){.allows_by_default = rule->allow};
		return 0;
	}
	for (range.type = 'b'; range.type <= 'c'; range.type++)
		if (add_range(arena, policy, rule->allow, &range, err) < 0)
			return err->code;
	return 0;
}

int device_policy_from_rules(struct arena *arena, const struct oci_resources *resources,
			     struct device_policy *policy, struct error *err)
{
	*policy = (struct device_policy){.allows_by_default = resources->devices.count == 0};
	for_each(rule, resources->devices)
		if (add_rule(arena, policy, rule, err) < 0)
			return fail_within(err, "linux.resources.devices[%td]",
					   rule - resources->devices.items);
	return 0;
}
