/* The profile's `userNamespace`: judges the config's own user namespace, or gives it one. */
#include <fnmatch.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/id_leases.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/namespaces.h"
#include "spec/mount_options.h"

#define OWN_NAMESPACE "/proc/self/ns/user"

static int refuse_config(struct arena *arena, struct prepared_container *prepared,
			 const char *field, const char *asked, const char *reason,
			 struct error *err)
{
	reason = arena_printf(arena, "%s; " USER_NAMESPACE_WAY_OUT, reason);
	*array_push(arena, &prepared->changes) =
		(struct change){field, asked, "refused", reason, .refused = true};
	return refuse(err, "%s: the profile %s has \"userNamespace\", and refuses %s: %s", field,
		      prepared->request.profile->name, asked, reason);
}

/* Whether `map` leads to the host's root, in a namespace that `own` maps. */
static bool reaches_root(const oci_id_map *map, const oci_id_map *own)
{
	for_each(root, *own) {
		if (root->host_id != 0)
			continue;
		for_each(range, *map)
			if (root->container_id >= range->host_id &&
			    root->container_id - range->host_id < range->size)
				return true;
		return map->count == 0;
	}
	return false;
}

/* Also for a config that has none, where runcage is itself in one, as under a rootless engine. */
static int judge_own(struct arena *arena, struct prepared_container *prepared, struct error *err)
{
	const struct oci_namespace *entry = config_namespace(prepared->config, NAMESPACE_USER);
	struct oci_linux *os = &prepared->config->os;
	oci_id_map own_uids = {}, own_gids = {};

	if (id_maps_read(arena, OWN_NAMESPACE, &own_uids, &own_gids, err) < 0)
		return err->code;
	/* One that is joined has its own mappings, whatever the config says of it. */
	if (entry && entry->path) {
		auto_close int joined = open_at(AT_FDCWD, entry->path, O_PATH);

		os->uid_mappings = os->gid_mappings = (oci_id_map){};
		if (!is_open_on(joined, OWN_NAMESPACE) &&
		    id_maps_read(arena, entry->path, &os->uid_mappings, &os->gid_mappings, err) < 0)
			return err->code;
	}
	bool by_user = reaches_root(&os->uid_mappings, &own_uids);
	if (!by_user && !reaches_root(&os->gid_mappings, &own_gids))
		return 0;
	return refuse_config(arena, prepared, by_user ? "linux.uidMappings" : "linux.gidMappings",
			     "a user namespace with the host's id 0 in it",
			     "the container could act as the host's root", err);
}

static bool is_leased_range(const oci_id_map *map)
{
	return plan_map_is_leased(map) && map->items->size == LEASED_RANGE;
}

/*
 * The containers of a pod share processes or IPC objects, whose owners they have to agree on. So
 * one that joins such a namespace of a container with leased ids joins its user namespace too.
 */
static int find_pod(struct arena *arena, struct oci_config *config, struct oci_namespace *users,
		    struct error *err)
{
	const struct oci_namespace *shared = config_namespace(config, NAMESPACE_PID);
	oci_id_map uids = {}, gids = {};

	if (!shared || !shared->path)
		shared = config_namespace(config, NAMESPACE_IPC);
	if (!shared || !shared->path || fnmatch("/proc/*/ns/*", shared->path, FNM_PATHNAME) != 0)
		return 0;
	const char *path = arena_printf(
		arena, "%.*suser", (int)(path_last(shared->path) - shared->path), shared->path);
	if (id_maps_read(arena, path, &uids, &gids, err) < 0)
		return err->code;
	if (is_leased_range(&uids) && is_leased_range(&gids)) {
		users->path = path;
		config->os.uid_mappings = uids;
		config->os.gid_mappings = gids;
	}
	return 0;
}

static uint32_t highest_id(const struct oci_process *process)
{
	uint32_t highest = MAX(process->user.uid, process->user.gid);

	for_each(gid, process->user.additional_gids)
		highest = MAX(highest, *gid);
	return highest;
}

static int refuse_misfits(struct arena *arena, struct prepared_container *prepared, bool is_in_pod,
			  struct error *err)
{
	const struct oci_config *config = prepared->config;

	if (!config_makes_namespace(config, NAMESPACE_MOUNT))
		return refuse_config(arena, prepared, "linux.namespaces[mount]",
				     "a mount namespace that is not new",
				     "a new user namespace can mount nothing there", err);
	const struct oci_namespace *pids = config_namespace(config, NAMESPACE_PID);
	if (!pids || (pids->path && !is_in_pod))
		return refuse_config(arena, prepared, "linux.namespaces[pid]",
				     "a PID namespace of the host's root",
				     "a new user namespace can mount no /proc for it", err);
	if (config->process && highest_id(config->process) >= LEASED_RANGE)
		return refuse_config(arena, prepared, "process.user",
				     arena_printf(arena, "the id %u", highest_id(config->process)),
				     "runcage maps only the ids up to 65535", err);
	return 0;
}

/* Devices and the kernel's own files stay the host's, and could not be mapped. */
static void map_volumes(struct arena *arena, struct oci_config *config)
{
	for_each(mount, config->mounts) {
		if (!mount_is_bind(mount) || !mount->source || mount_is_idmapped(mount) ||
		    mount_find_option(mount, "remount"))
			continue;
		const char *source = path_resolve(arena, mount->source) ?: "/";
		if (!path_is_kernels(source) || path_is_within(source, "/dev/shm"))
			mount_add_options(arena, mount,
					  mount_find_option(mount, "rbind") ? "ridmap" : "idmap");
	}
}

/* Engines open ping to every group there is, and the kernel takes only those that are mapped. */
static void narrow_ping_groups(struct arena *arena, struct oci_config *config)
{
	uint32_t low, high;

	for_each(pair, config->os.sysctl)
		if (sysctl_read_ping_groups(arena, pair->key, pair->value, &low, &high) &&
		    high >= LEASED_RANGE)
			pair->value = low < LEASED_RANGE
					      ? arena_printf(arena, "%u %u", low, LEASED_RANGE - 1)
					      : "1 0";
}

int user_namespace_provide(struct arena *arena, struct prepared_container *prepared,
			   struct error *err)
{
	struct oci_config *config = prepared->config;
	struct oci_namespace users = {NAMESPACE_USER};

	if (!prepared->request.profile->user_namespace)
		return 0;
	if (config_namespace(config, NAMESPACE_USER) || !caller_is_host_root())
		return judge_own(arena, prepared, err);
	if (find_pod(arena, config, &users, err) < 0 ||
	    refuse_misfits(arena, prepared, users.path, err) < 0)
		return err->code;

	*array_push(arena, &config->os.namespaces) = users;
	if (!users.path) {
		/* Until user_namespace_lease(). One range serves as both maps. */
		*array_push(arena, &config->os.uid_mappings) =
			(struct oci_id_mapping){0, LEASED_IDS_FIRST, LEASED_RANGE};
		config->os.gid_mappings = config->os.uid_mappings;
	}
	*array_push(arena, &prepared->changes) = (struct change){
		"linux.namespaces[user]", "the host's user namespace",
		users.path ? "that of its pod" : "a new one, with ids of its own",
		"the container never runs as the host's root; its root and volumes are idmapped"};
	map_volumes(arena, config);
	narrow_ping_groups(arena, config);
	mapped_root_choose(arena, prepared);
	return 0;
}

int user_namespace_lease(struct arena *arena, struct prepared_container *prepared,
			 struct error *err)
{
	struct create_request *request = &prepared->request;
	struct oci_id_mapping *range = prepared->config->os.uid_mappings.items;
	struct leased_ids leased;

	if (!prepared->unmapped_root)
		return 0;
	if (!config_makes_namespace(prepared->config, NAMESPACE_USER))
		return id_lease_share(arena, request, range->host_id, err);
	if (id_lease_take(arena, request, LEASED_RANGE, &leased, err) < 0)
		return fail_within(err, "userNamespace");
	range->host_id = leased.first;
	return 0;
}
