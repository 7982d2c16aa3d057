#include "sandbox/pool/priority.h"

#include <sys/param.h>

#include "sandbox/storage/home.h"

#define DEFAULT_SHARES 1024
#define MIN_SHARES 2
/* Not cpu.idle, with which a busy host would never refill, and CRIU would seem stuck. */
#define YIELDS_BY 8

static bool can_yield(const struct oci_resources *resources)
{
	const struct oci_cpu *cpu = &resources->cpu;

	return (cpu->quota.value > 0 || cpu->shares.value) && !cpu->idle.value &&
	       !resources->unified.count;
}

static uint64_t shares_of(const struct oci_resources *resources)
{
	return resources->cpu.shares.value ?: DEFAULT_SHARES;
}

struct blueprint priority_lower(struct arena *arena, const struct blueprint *blueprint)
{
	const struct oci_resources *resources = &blueprint->config->os.resources;
	struct blueprint lowered = *blueprint;

	if (can_yield(resources)) {
		lowered.config = blueprint_copy_config(arena, blueprint->config);
		set_optional(lowered.config->os.resources.cpu.shares,
			     MAX(shares_of(resources) / YIELDS_BY, MIN_SHARES));
	}
	return lowered;
}

int priority_restore(struct session *member, const struct blueprint *original, struct error *err)
{
	const struct oci_resources *resources = &original->config->os.resources;
	struct container *container = &member->container;
	const char *home = home_of(&container->record.leases);
	struct oci_resources usual = {};

	if (!can_yield(resources))
		return 0;
	set_optional(usual.cpu.shares, shares_of(resources));
	if (cgroup_update(&container->record.cgroup, &usual, err) < 0 ||
	    container_read_config(container, err) < 0)
		return err->code;
	container->config->os.resources.cpu.shares = resources->cpu.shares;
	/* ext4 would start to write a file that replaces another. Nothing reads this one yet. */
	if (home)
		unlink(arena_printf(container->arena, "%s/" SAVED_SESSION_FILE, home));
	return container_write_config(container, err)
		       ?: session_save_blueprint(container, &member->settings, &original->origin,
						 home, err);
}
