#include <unistd.h>

#include "base/text.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/cgroup/settings.h"
#include "runtime/linux/resctrl.h"

static int prepare(struct container *container, struct error *err)
{
	enum container_status status = container_status(container);

	if (status == STATUS_STOPPED || status == STATUS_CREATING)
		return fail_saying(err, -ESRCH, "container not running");
	return container_read_config(container, err);
}

/* `unified` has the last word, so a restore would undo the update with an older entry. */
static int drop_outdated_unified(struct container *container, const struct oci_resources *update,
				 struct error *err)
{
	string_map *unified = &container->config->os.resources.unified;
	string_map kept = {};
	cgroup_settings settings = {};

	if (unified->count == 0)
		return 0;
	if (cgroup_translate(container->arena, &container->record.cgroup, update, &settings, err) <
	    0)
		return err->code;
	for_each(entry, *unified) {
		bool outdated = false;
		/* A value with a device's number in it is one line of several. */
		for_each(setting, settings)
			outdated |=
				text_is(setting->file, entry->key) && !strchr(setting->value, ':');
		if (!outdated)
			*array_push(container->arena, &kept) = *entry;
	}
	*unified = kept;
	return 0;
}

/* The scope of a hibernated container is gone. `resume` makes a new one from the config. */
static int apply(struct container *container, const struct oci_resources *update, struct error *err)
{
	const struct cgroup *cgroup = &container->record.cgroup;
	const struct cgroup_directory *directory = cgroup_main_directory(cgroup);

	if (cgroup->unit && directory && access(directory->path, F_OK) < 0)
		return cgroup_translate(container->arena, cgroup, update, &(cgroup_settings){},
					err);
	return cgroup_update(cgroup, update, err);
}

/* In such a tier the guest got the limit at its start. Podman sends it again with any update. */
static int keep_limit(const struct tier *tier, enum tier_feature feature, optional_i64 *update,
		      optional_i64 present, struct error *err)
{
	if (update->set && update->value != present.value)
		return tier_require(tier, feature, err);
	if (tier->lacks & feature)
		update->set = false;
	return 0;
}

static int keep_fixed_limits(const struct container *container, struct oci_resources *update,
			     struct error *err)
{
	const struct oci_resources *present = &container->config->os.resources;
	const struct tier *tier = container_tier(container);

	return keep_limit(tier, TIER_TASK_LIMIT_UPDATE, &update->pids.limit, present->pids.limit, err)
		       ?: keep_limit(tier, TIER_MEMORY_UPDATE, &update->memory.limit, present->memory.limit, err)
		       ?: keep_limit(tier, TIER_MEMORY_UPDATE, &update->memory.swap, present->memory.swap, err);
}

int container_update(struct container *container, struct oci_resources *resources,
		     struct error *err)
{
	if (prepare(container, err) < 0)
		return err->code;
	struct oci_config *config = container->config;
	/* Podman sends its device rules again, without those that the runtime adds. */
	resources->devices.count = 0;
	if (resources_check(resources, err) < 0 ||
	    tighten_update(container->arena, container->profile, config, resources, err) < 0 ||
	    keep_fixed_limits(container, resources, err) < 0)
		return err->code;
	resources_complete(resources, &config->os.resources);
	if (hibernation_check_update(container, resources, err) < 0 ||
	    drop_outdated_unified(container, resources, err) < 0 ||
	    apply(container, resources, err) < 0)
		return err->code;
	resources_merge(container->arena, &config->os.resources, resources);
	return container_write_config(container, err);
}

int container_update_intel_rdt(struct container *container, const char *l3_cache_schema,
			       const char *mem_bw_schema, struct error *err)
{
	const struct oci_intel_rdt change = {.l3_cache_schema = l3_cache_schema,
					     .mem_bw_schema = mem_bw_schema};

	if (prepare(container, err) < 0)
		return err->code;
	struct oci_intel_rdt *rdt = container->config->os.intel_rdt;
	if (!rdt || !container->record.resctrl_group)
		return refuse(err, "container %s was made without linux.intelRdt", container->id);
	if (resctrl_update(container->record.resctrl_group, &change, err) < 0)
		return err->code;
	rdt->l3_cache_schema = l3_cache_schema ?: rdt->l3_cache_schema;
	rdt->mem_bw_schema = mem_bw_schema ?: rdt->mem_bw_schema;
	return container_write_config(container, err);
}
