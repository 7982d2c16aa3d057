#include "runtime/linux/cgroup/properties.h"

#include <inttypes.h>
#include <limits.h>

#include "base/number.h"

#define SECOND_US 1000000
#define MAX_CPUS 8192

struct unit_property *properties_add(struct arena *arena, unit_properties *properties,
				     const char *name, struct variant value)
{
	struct unit_property *property = array_push(arena, properties);

	*property = (struct unit_property){name, value};
	return property;
}

/* One setting on its way to a property. A value that makes no sense is left to the kernel. */
struct conversion {
	struct arena *arena;
	const cgroup_settings *settings;
	unit_properties *properties;
	const char *name;
	const char *value;
};

static struct unit_property *add_number(const struct conversion *to, const char *name,
					uint64_t number)
{
	return properties_add(to->arena, to->properties, name, (struct variant){"t", number});
}

static bool is_unlimited(const char *value)
{
	return text_is(value, "max") || text_is(value, "-1");
}

static void convert_amount(const struct conversion *to)
{
	uint64_t amount = UINT64_MAX;

	if (is_unlimited(to->value) || parse_size(to->value, &amount) == 0)
		add_number(to, to->name, amount);
}

/* For "QUOTA PERIOD". systemd stores whole percents of a CPU, so this rounds up to one. */
static void convert_bandwidth(const struct conversion *to)
{
	const uint64_t percent = SECOND_US / 100;
	char *rest = arena_string(to->arena, to->value);
	const char *most = strsep(&rest, " ");
	uint64_t quota, period = DEFAULT_CPU_PERIOD;

	if (rest && (parse_unsigned(rest, SECOND_US, &period) < 0 || period == 0))
		return;
	add_number(to, "CPUQuotaPeriodUSec", period);
	if (is_unlimited(most))
		add_number(to, to->name, UINT64_MAX);
	else if (parse_unsigned(most, UINT64_MAX / SECOND_US, &quota) == 0)
		add_number(to, to->name, (quota * 100 + period - 1) / period * percent);
}

static void convert_v1_quota(const struct conversion *to)
{
	struct conversion both = *to;

	for_each(setting, *to->settings)
		if (text_is(setting->file, "cpu.cfs_period_us"))
			both.value = arena_printf(to->arena, "%s %s", to->value, setting->value);
	convert_bandwidth(&both);
}

static void convert_mask(const struct conversion *to)
{
	unsigned long mask[MAX_CPUS / LONG_WIDTH] = {};
	const unsigned char *bytes = (const unsigned char *)mask;
	struct variant value = {"ay"};
	size_t size = sizeof(mask);

	if (parse_bit_list(to->value, mask, MAX_CPUS) < 0)
		return;
	while (size > 0 && bytes[size - 1] == 0)
		size--;
	for (size_t i = 0; i < size; i++)
		*array_push(to->arena, &value.items) = (struct variant){"y", bytes[i]};
	properties_add(to->arena, to->properties, to->name, value);
}

/* To systemd a weight of 0 is "idle". */
static void convert_idle(const struct conversion *to)
{
	bool has_weight = false;

	for_each(setting, *to->settings)
		has_weight |= text_is(setting->file, "cpu.weight");
	if (text_is(to->value, "1"))
		add_number(to, to->name, 0)->recent = true;
	else if (!has_weight)
		add_number(to, to->name, UINT64_MAX)->recent = true;
}

static void convert_oom_group(const struct conversion *to)
{
	if (text_is(to->value, "1"))
		properties_add(to->arena, to->properties, to->name,
			       (struct variant){"s", .text = "kill"})
			->recent = true;
}

static const struct {
	const char *file, *property;
	void (*convert)(const struct conversion *to);
	/* v1 has a file of that name too, which systemd leaves alone. */
	bool v2_only;
} conversions[] = {
	{"pids.max", "TasksMax", convert_amount},
	{"memory.max", "MemoryMax", convert_amount},
	{"memory.high", "MemoryHigh", convert_amount},
	{"memory.low", "MemoryLow", convert_amount},
	{"memory.min", "MemoryMin", convert_amount},
	{"memory.swap.max", "MemorySwapMax", convert_amount},
	{"memory.oom.group", "OOMPolicy", convert_oom_group},
	{"cpu.weight", "CPUWeight", convert_amount},
	{"cpu.idle", "CPUWeight", convert_idle, true},
	{"cpu.max", "CPUQuotaPerSecUSec", convert_bandwidth},
	{"cpuset.cpus", "AllowedCPUs", convert_mask, true},
	{"cpuset.mems", "AllowedMemoryNodes", convert_mask, true},
	{"io.weight", "IOWeight", convert_amount},
	{"memory.limit_in_bytes", "MemoryLimit", convert_amount},
	{"cpu.shares", "CPUShares", convert_amount},
	{"cpu.cfs_period_us", "CPUQuotaPeriodUSec", convert_amount},
	{"cpu.cfs_quota_us", "CPUQuotaPerSecUSec", convert_v1_quota},
	{"blkio.weight", "BlockIOWeight", convert_amount},
};

void properties_from_settings(struct arena *arena, const cgroup_settings *settings,
			      unit_properties *properties)
{
	for_each(setting, *settings) {
		const char *file = setting->other_file ?: setting->file;
		const char *value = setting->other_value ?: setting->value;
		bool on_v1 = setting->directory && !cgroup_is_v2(setting->directory);
		for_each_in_array(row, conversions)
			if (text_is(row->file, file) && !(on_v1 && row->v2_only))
				row->convert(&(struct conversion){arena, settings, properties,
								  row->property, value});
	}
}

/* NULL for what systemd cannot name, which a reload then denies. */
static const char *device_name(struct arena *arena, const char *drivers,
			       const struct device_range *range)
{
	const char *type = range->type == 'b' ? "block" : "char";

	if (range->major == ANY_DEVICE)
		return range->minor == ANY_DEVICE ? arena_printf(arena, "%s-*", type) : NULL;
	if (range->minor != ANY_DEVICE)
		return arena_printf(arena, "/dev/%s/%" PRId64 ":%" PRId64, type, range->major,
				    range->minor);
	/* systemd knows a major number only by the name of its driver. */
	const char *block = strstr(drivers, "Block devices:");
	const char *key = arena_printf(arena, "\n%3" PRId64 " ", range->major);
	const char *line = block ? strstr(range->type == 'b' ? block : drivers, key) : NULL;
	if (!line || (range->type == 'c' && line > block))
		return NULL;
	line += strlen(key);
	return arena_printf(arena, "%s-%.*s", type, (int)strcspn(line, "\n"), line);
}

void properties_from_devices(struct arena *arena, const struct device_policy *policy,
			     const char *drivers, unit_properties *properties)
{
	struct variant allowed = {"a(ss)"};

	if (policy->allows_by_default) {
		if (policy->exceptions.count > 0)
			warning("systemd keeps no list of denied devices, so a reload will allow them");
		return;
	}
	for_each(range, policy->exceptions) {
		const char *fields[] = {device_name(arena, drivers, range),
					device_access_text(range->access)};
		struct variant entry = {"(ss)"};
		for_each_in_array(field, fields)
			*array_push(arena, &entry.items) = (struct variant){"s", .text = *field};
		if (fields[0] && range->access)
			*array_push(arena, &allowed.items) = entry;
	}
	properties_add(arena, properties, "DevicePolicy", (struct variant){"s", .text = "strict"});
	properties_add(arena, properties, "DeviceAllow", allowed);
}

/* Unit files say TimeoutStopSec where the bus says TimeoutStopUSec. */
static int to_microseconds(struct arena *arena, struct unit_property *property, struct error *err)
{
	const struct variant *value = &property->value;
	int stem = (int)strlen(property->name) - 3;

	if (stem < 1 || !text_is(property->name + stem, "Sec") || property->name[stem - 1] == 'U')
		return 0;
	double seconds = value->type[0] == 'd' ? value->real : (double)value->number;
	if (!strchr("ynqiuxtd", value->type[0]) || !(seconds >= 0 && seconds < 1e13))
		return refuse(err, "the value is not a number of seconds");
	property->name = arena_printf(arena, "%.*sUSec", stem, property->name);
	property->value = (struct variant){"t", (uint64_t)(seconds * SECOND_US)};
	return 0;
}

int properties_from_annotations(struct arena *arena, const string_map *annotations,
				unit_properties *properties, struct error *err)
{
	static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

	for_each(annotation, *annotations) {
		const char *name = text_after(annotation->key, "org.systemd.property.");
		if (!name)
			continue;
		if (!*name || name[strspn(name, letters)])
			return refuse(err, "annotation %s: a property's name has only letters",
				      annotation->key);
		struct unit_property property = {name};
		if (variant_parse(arena, annotation->value ?: "", &property.value, err) < 0 ||
		    to_microseconds(arena, &property, err) < 0)
			return fail_within(err, "annotation %s", annotation->key);
		*array_push(arena, properties) = property;
	}
	return 0;
}
