/* Devices are judged by their numbers: a config can give any node any name. */
#include <inttypes.h>

#include "spec/tightener.h"

#define ANY (-1)

/* null, zero, full, random, urandom, tty and ptmx. */
static const struct device_number standard[] = {
	{'c', 1, 3}, {'c', 1, 5}, {'c', 1, 7}, {'c', 1, 8}, {'c', 1, 9}, {'c', 5, 0}, {'c', 5, 2},
};

/* Engines send rules for the console, terminals and tun unasked. The planner adds its own. */
static const struct device_number usual_in_rules[] = {{'c', 5, 1}, {'c', 136, ANY}, {'c', 10, 200}};

static bool is_among(struct device_number device, const struct device_number *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (list[i].type == device.type && list[i].major == device.major &&
		    (list[i].minor == ANY || list[i].minor == device.minor))
			return true;
	return false;
}

bool device_is_permitted(const struct tightener *t, struct device_number device)
{
	return is_among(device, standard, COUNT_OF(standard)) ||
	       is_among(device, t->facts->permitted_devices.items,
			t->facts->permitted_devices.count);
}

static const char *spell_number(struct arena *arena, int64_t number)
{
	return number == ANY ? "*" : arena_printf(arena, "%" PRId64, number);
}

static const char *spell_device(struct arena *arena, struct device_number device)
{
	return arena_printf(arena, "%c %s:%s", device.type, spell_number(arena, device.major),
			    spell_number(arena, device.minor));
}

void refuse_devices(struct tightener *t)
{
	for_each(device, t->config->os.devices) {
		struct device_number number = {device->type[0] == 'b' ? 'b' : 'c', device->major,
					       device->minor};
		if (device->type[0] != 'p' && !device_is_permitted(t, number))
			note_refusal(t,
				     arena_printf(t->arena, "linux.devices[%td]",
						  device - t->config->os.devices.items),
				     arena_printf(t->arena, "%s (%s)", device->path,
						  spell_device(t->arena, number)),
				     "it is a device of the host beyond the standard ones",
				     DEVICES_WAY_OUT);
	}
}

static struct device_number number_in_rule(const struct oci_device_rule *rule)
{
	return (struct device_number){
		(char)(text_is_empty(rule->type) ? 'a' : rule->type[0]),
		rule->major.set ? rule->major.value : ANY,
		rule->minor.set ? rule->minor.value : ANY,
	};
}

static bool keeps_rule(struct tightener *t, const struct oci_device_rule *rule)
{
	struct device_number number = number_in_rule(rule);

	if (!rule->allow || device_is_permitted(t, number))
		return true;
	const char *field = arena_printf(t->arena, "linux.resources.devices[%td]",
					 rule - t->resources->devices.items);
	const char *asked = arena_printf(t->arena, "allow %s", spell_device(t->arena, number));
	if (is_among(number, usual_in_rules, COUNT_OF(usual_in_rules)) ||
	    text_is(rule->access, "m"))
		note_change(t, field, asked, "removed", "only the standard devices are allowed");
	else
		note_refusal(t, field, asked,
			     "it opens devices of the host beyond the standard ones",
			     DEVICES_WAY_OUT);
	return false;
}

static bool starts_by_denying_all(const struct oci_resources *resources)
{
	const struct oci_device_rule *first = resources->devices.items;

	if (resources->devices.count == 0 || first->allow)
		return false;
	struct device_number number = number_in_rule(first);
	return number.type == 'a' && number.major == ANY && number.minor == ANY &&
	       text_is(first->access, "rwm");
}

void tighten_device_rules(struct tightener *t)
{
	__typeof__(t->resources->devices) rules = {};

	/* An update leaves the rules as they are, as with runc. */
	if (t->running) {
		t->resources->devices = rules;
		return;
	}
	/* Without root there is no device cgroup, and no device beyond the caller's own. */
	if (!t->facts->rootless && !starts_by_denying_all(t->resources)) {
		*array_push(t->arena, &rules) = (struct oci_device_rule){.access = "rwm"};
		note_change(t, "linux.resources.devices", NOT_SET, "deny all first",
			    "only the standard devices are allowed");
	}
	for_each(rule, t->resources->devices)
		if (keeps_rule(t, rule))
			*array_push(t->arena, &rules) = *rule;
	t->resources->devices = rules;
}
