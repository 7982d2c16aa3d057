#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "runtime/plan/plan.h"

#define ANY (-1)

/* Every container may use these. Those with a path get a node; devpts has the others. */
static const struct standard_device {
	const char *path;
	int major;
	int minor;
} standard_devices[] = {
	{"/dev/null", 1, 3},	{"/dev/zero", 1, 5}, {"/dev/full", 1, 7}, {"/dev/random", 1, 8},
	{"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},  {NULL, 5, 2},	  {NULL, 136, ANY},
};

static struct oci_device_rule allow(const char *type, int major, int minor, const char *access)
{
	return (struct oci_device_rule){
		true, type, {major != ANY, major}, {minor != ANY, minor}, access,
	};
}

static void plan_device_rules(struct arena *arena, struct plan *plan)
{
	const struct oci_resources *asked = &plan->config->os.resources;
	__auto_type rules = &plan->resources.devices;

	*rules = (__typeof__(*rules)){};
	*array_push(arena, rules) = (struct oci_device_rule){.type = "a", .access = "rwm"};
	for_each(rule, asked->devices)
		*array_push(arena, rules) = *rule;
	/* Making a node is harmless while it cannot be opened. */
	*array_push(arena, rules) = allow("c", ANY, ANY, "m");
	*array_push(arena, rules) = allow("b", ANY, ANY, "m");
	for_each_in_array(device, standard_devices)
		*array_push(arena, rules) = allow("c", device->major, device->minor, "rwm");
	/* runc lets every container use /dev/net/tun, and VPN images count on it. */
	if (!plan->profile->hardened)
		*array_push(arena, rules) = allow("c", 10, 200, "rwm");
}

static struct device_step plan_device(struct arena *arena, const struct oci_device *device)
{
	mode_t type = text_is(device->type, "b")   ? S_IFBLK
		      : text_is(device->type, "p") ? S_IFIFO
						   : S_IFCHR;

	return (struct device_step){
		.path = path_clean(arena, device->path),
		.mode = type | (device->file_mode.set ? device->file_mode.value & 0777 : 0666),
		.number = type == S_IFIFO ? 0 : makedev(device->major, device->minor),
		.uid = device->uid.value,
		.gid = device->gid.value,
	};
}

static bool has_device(const struct filesystem_plan *filesystem, const char *path)
{
	for_each(step, filesystem->devices)
		if (text_is(step->path, path))
			return true;
	return false;
}

void plan_devices(struct arena *arena, struct plan *plan)
{
	struct filesystem_plan *filesystem = &plan->filesystem;

	plan_device_rules(arena, plan);
	for_each(device, plan->config->os.devices) {
		const struct device_step step = plan_device(arena, device);
		/* /dev/ptmx links into the container's devpts. A bound /dev is the host's. */
		if (!text_is(step.path, "/dev/ptmx") &&
		    (filesystem->fills_dev || !path_is_within(step.path, "/dev")))
			*array_push(arena, &filesystem->devices) = step;
	}
	for_each_in_array(device, standard_devices)
		if (filesystem->fills_dev && device->path && !has_device(filesystem, device->path))
			*array_push(arena, &filesystem->devices) =
				(struct device_step){device->path, S_IFCHR | 0666,
						     makedev(device->major, device->minor)};
}
