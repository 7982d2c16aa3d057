#include "runtime/plan/plan.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include "base/number.h"
#include "runtime/plan/names.h"
#include "runtime/plan/tier.h"
#include "spec/mount_options.h"

uint64_t namespace_flag(enum oci_namespace_type type)
{
	static const uint64_t flags[NAMESPACE_TYPES] = {
		[NAMESPACE_USER] = CLONE_NEWUSER,     [NAMESPACE_IPC] = CLONE_NEWIPC,
		[NAMESPACE_UTS] = CLONE_NEWUTS,	      [NAMESPACE_NETWORK] = CLONE_NEWNET,
		[NAMESPACE_PID] = CLONE_NEWPID,	      [NAMESPACE_MOUNT] = CLONE_NEWNS,
		[NAMESPACE_CGROUP] = CLONE_NEWCGROUP, [NAMESPACE_TIME] = CLONE_NEWTIME,
	};

	return flags[type];
}

int64_t plan_host_id(const oci_id_map *map, uint32_t id)
{
	for_each(range, *map)
		if (id >= range->container_id && id - range->container_id < range->size)
			return (int64_t)range->host_id + (id - range->container_id);
	return map->count ? -1 : (int64_t)id;
}

bool plan_map_is_leased(const oci_id_map *map)
{
	return map->count == 1 && map->items->container_id == 0 &&
	       map->items->host_id >= LEASED_IDS_FIRST && map->items->host_id < LEASED_IDS_END;
}

static bool maps_host_root(const oci_id_map *map)
{
	for_each(range, *map)
		if (range->host_id == 0)
			return true;
	return map->count == 0;
}

enum host_access {
	WRITES_NOTHING,
	WRITES_AS_ITSELF,
	WRITES_AS_ANYONE
};

static enum host_access host_access(const struct oci_config *config, bool keeps_ids)
{
	enum host_access access = config->root.readonly ? WRITES_NOTHING : WRITES_AS_ITSELF;

	for_each(mount, config->mounts) {
		if (!mount_is_bind(mount) || mount_is_read_only(mount, true))
			continue;
		if (keeps_ids ? mount->uid_mappings.count > 0 : mount_is_idmapped(mount))
			return WRITES_AS_ANYONE;
		access = WRITES_AS_ITSELF;
	}
	return access;
}

/* nosuid protects the container from a set-id file, but not the host that owns the volume. */
static unsigned forbidden_modes(const struct plan *plan)
{
	/* Through a mapped root and mapped volumes, files get the container's own ids on disk. */
	bool keeps_ids =
		plan->profile->user_namespace && plan_map_is_leased(&plan->config->os.uid_mappings);
	const struct oci_linux *os = keeps_ids ? &(struct oci_linux){} : &plan->config->os;
	const struct oci_user *user = &plan->process.oci->user;
	const struct oci_namespace *users =
		keeps_ids ? NULL : config_namespace(plan->config, NAMESPACE_USER);
	const struct capability_sets *sets = &plan->process.capabilities;
	uint64_t held = sets->bounding | sets->permitted | sets->inheritable;
	uint64_t on_any_file = 1ULL << CAP_CHOWN | 1ULL << CAP_FOWNER;
	unsigned modes = 0;

	enum host_access access =
		plan->profile->hardened ? host_access(plan->config, keeps_ids) : WRITES_NOTHING;
	if (access != WRITES_AS_ITSELF)
		return access == WRITES_AS_ANYONE ? S_ISUID | S_ISGID : 0;
	/* A user namespace that is joined has its own map, whatever the config says of it. */
	if ((users && users->path) || plan_host_id(&os->uid_mappings, user->uid) == 0 ||
	    (held & (on_any_file | 1ULL << CAP_SETUID) && maps_host_root(&os->uid_mappings)))
		modes |= S_ISUID | S_ISGID;
	if (plan_host_id(&os->gid_mappings, user->gid) == 0 ||
	    (held & (on_any_file | 1ULL << CAP_SETGID | 1ULL << CAP_FSETID) &&
	     maps_host_root(&os->gid_mappings)))
		modes |= S_ISGID;
	for_each(gid, user->additional_gids)
		if (plan_host_id(&os->gid_mappings, *gid) == 0)
			modes |= S_ISGID;
	return modes;
}

static int plan_memory_policy(const struct oci_memory_policy *asked, struct plan *plan,
			      struct error *err)
{
	int mode = named_value_of(memory_policy_names, "linux.memoryPolicy.mode", asked->mode, err);

	if (mode < 0)
		return mode;
	int flags = named_flags_of(memory_policy_flag_names, "linux.memoryPolicy.flags",
				   &asked->flags, err);
	if (flags < 0)
		return flags;
	plan->memory_policy = mode | flags;
	if (!text_is_empty(asked->nodes) &&
	    parse_bit_list(asked->nodes, plan->memory_nodes, MAX_MEMORY_NODES) < 0)
		return refuse(err, "linux.memoryPolicy.nodes: \"%s\" is not a list such as 0-3,7",
			      asked->nodes);
	return 0;
}

int plan_exec(struct arena *arena, const struct oci_config *config, const struct profile *profile,
	      const struct oci_process *process, const struct plan_options *options,
	      struct plan *plan, struct error *err)
{
	const struct oci_linux *os = &config->os;

	*plan = (struct plan){
		.config = config,
		.profile = profile,
		.tier = options->tier,
		.loopback_only = profile->network == NETWORK_NONE,
		.rootless = options->rootless,
		.reports_activity = options->rootless && profile->audit && profile->hardened,
		.keyring = options->no_new_keyring ? NULL
						   : arena_printf(arena, "_ses.%s", options->id),
	};
	if (os->personality)
		plan->personality = named_value_of(personality_names, "linux.personality.domain",
						   os->personality->domain, err);
	if (plan->personality < 0 ||
	    (os->memory_policy && plan_memory_policy(os->memory_policy, plan, err) < 0))
		return -EINVAL;
	if (!process)
		return 0;
	const struct oci_user *user = &process->user;
	if (plan_host_id(&os->uid_mappings, user->uid) < 0)
		return refuse(err, "process.user.uid: %u is not in linux.uidMappings", user->uid);
	if (plan_host_id(&os->gid_mappings, user->gid) < 0)
		return refuse(err, "process.user.gid: %u is not in linux.gidMappings", user->gid);
	if (plan_process(arena, process, options, &plan->process, err) < 0)
		return -EINVAL;
	plan->forbidden_modes = forbidden_modes(plan);
	return 0;
}

static int plan_mounts(struct arena *arena, struct plan *plan, struct error *err)
{
	struct filesystem_plan *filesystem = &plan->filesystem;

	for_each(mount, plan->config->mounts) {
		bool is_root = mount == config_root_mount(plan->config);
		struct mount_step *step = is_root ? arena_new(arena, struct mount_step)
						  : array_push(arena, &filesystem->mounts);
		int result = plan_mount(arena, mount, step, err);

		if (result == 0 && step->idmapped && !step->uid_mappings->count &&
		    !config_namespace(plan->config, NAMESPACE_USER))
			result =
				refuse(err, "an idmapped mount needs mappings or a user namespace");
		if (result == 0 && step->kind == MOUNT_SCRATCH && !filesystem->has_namespace)
			result = refuse(err, "a writable folder needs a mount namespace");
		if (result < 0)
			return fail_within(err, "mounts: %s", mount->destination);
		if (is_root)
			filesystem->root_mount = step;
		if (text_is(step->destination, "/dev") && step->kind != MOUNT_REMOUNT)
			filesystem->fills_dev =
				step->kind != MOUNT_BIND && !text_is(step->type, "devtmpfs");
	}
	return 0;
}

int plan_container(struct arena *arena, const struct oci_config *config,
		   const struct profile *profile, const struct plan_options *options,
		   struct plan *plan, struct error *err)
{
	const char *asked = config->os.rootfs_propagation;
	int propagation = 0;

	if (!text_is_empty(asked))
		propagation =
			named_value_of(propagation_names, "linux.rootfsPropagation", asked, err);
	if (propagation < 0 ||
	    plan_exec(arena, config, profile, config->process, options, plan, err) < 0)
		return -EINVAL;
	for_each(entry, config->os.namespaces)
		if (!entry->path)
			plan->new_namespaces |= namespace_flag(entry->type);
	plan->resources = config->os.resources;
	plan->filesystem = (struct filesystem_plan){
		.root = config->root.path,
		.readonly = config->root.readonly,
		.propagation = propagation,
		.no_pivot = options->no_pivot,
		.has_namespace = config_namespace(config, NAMESPACE_MOUNT) != NULL,
		.has_cgroup_namespace = config_namespace(config, NAMESPACE_CGROUP) != NULL,
		.makes_ipc_namespace = plan->new_namespaces & CLONE_NEWIPC,
		.label = text_is_empty(config->os.mount_label) ? NULL : config->os.mount_label,
		.hardened = profile->hardened,
		.needs_user_namespace = profile->user_namespace && !options->rootless,
		.fills_dev = true,
	};
	if (plan_mounts(arena, plan, err) < 0)
		return -EINVAL;
	plan_devices(arena, plan);
	return plan->tier && plan->tier->plan ? plan->tier->plan(arena, options, plan, err) : 0;
}
