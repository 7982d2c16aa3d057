#include "runtime/linux/foreign.h"

#include <sys/mount.h>

#include "base/cleanup.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/procfs.h"

enum oci_namespace_type foreign_namespace_of(const char *type)
{
	return text_is(type, "sysfs")	 ? NAMESPACE_NETWORK
	       : text_is(type, "mqueue") ? NAMESPACE_IPC
					 : NAMESPACE_TYPES;
}

static int mount_here(const void *file_system, struct error *err)
{
	return mount_new(file_system, err);
}

int foreign_mount(int target, const struct mount_step *step, struct error *err)
{
	const struct file_system file_system = {step->type, step->source, step->parameters,
						.attributes = step->attributes.set};

	if (target < 0)
		return mount_new(&file_system, err);
	return open_in_namespaces(target, (int)namespace_flag(foreign_namespace_of(step->type)),
				  mount_here, &file_system, err);
}

int foreign_set_sysctl(int proc, const struct oci_linux *os, const char *key, const char *value,
		       struct error *err)
{
	auto_arena struct arena arena = {};
	uint32_t low, high;

	/* The one whose value has ids in it. */
	if (sysctl_read_ping_groups(&arena, key, value, &low, &high))
		value = arena_printf(&arena, "%jd %jd",
				     (intmax_t)plan_host_id(&os->gid_mappings, low),
				     (intmax_t)plan_host_id(&os->gid_mappings, high));
	return procfs_set_sysctl(proc, key, value, err);
}

struct setting {
	const struct oci_config *config;
	int index;
};

static int configure_here(const void *context, struct error *err)
{
	const struct setting *setting = context;
	const struct oci_linux *os = &setting->config->os;

	if (setting->index == FOREIGN_NAMES)
		return namespace_set_names(setting->config, err);
	if (setting->index < 0 || (size_t)setting->index >= os->sysctl.count)
		return fail(err, -EBADMSG, "set a sysctl for the container");
	auto_close int proc = procfs_open(err);
	return proc < 0 ? proc
			: foreign_set_sysctl(proc, os, os->sysctl.items[setting->index].key,
					     os->sysctl.items[setting->index].value, err);
}

int foreign_configure(int pidfd, const struct oci_config *config, int index, struct error *err)
{
	return run_in_namespaces(pidfd, CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS, configure_here,
				 &(struct setting){config, index}, err);
}
