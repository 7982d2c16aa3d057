#include "sandbox/root/owners.h"

#include "runtime/linux/credentials.h"
#include "runtime/linux/mount/rootfs.h"
#include "sandbox/ids.h"
#include "sandbox/root/root.h"
#include "sandbox/user.h"

#define NOBODY 65534

static void add_part(struct arena *arena, oci_id_map *map, uint32_t on_disk, uint32_t host_id,
		     uint32_t size)
{
	if (size > 0)
		*array_push(arena, map) = (struct oci_id_mapping){on_disk, host_id, size};
}

/* Where root makes a file and then gives it away, it needs an id on the mount too. */
static oci_id_map as_owner(struct arena *arena, const oci_id_map *sandboxes, uint32_t user,
			   uint32_t owner, bool root_writes)
{
	oci_id_map map = {};

	add_part(arena, &map, owner, plan_host_id(sandboxes, user), 1);
	if (root_writes && user != 0)
		add_part(arena, &map, owner == NOBODY ? NOBODY - 1 : NOBODY,
			 plan_host_id(sandboxes, 0), 1);
	return map;
}

/* All stays as it is, except that the user's files are SANDBOX_UID's on the disk. */
static oci_id_map as_any_sandbox(struct arena *arena, const oci_id_map *sandboxes, uint32_t user)
{
	uint32_t own = plan_host_id(sandboxes, user);
	oci_id_map map = sandbox_ids_all_but(arena, SANDBOX_UID, own);

	for_each(part, *sandboxes) {
		if (own < part->host_id || own - part->host_id >= part->size)
			continue;
		add_part(arena, &map, part->host_id, part->host_id, own - part->host_id);
		add_part(arena, &map, own + 1, own + 1, part->host_id + part->size - (own + 1));
	}
	return map;
}

static bool can_map(const char *source, const oci_id_map *uids, const oci_id_map *gids)
{
	const struct mount_step step = {
		.source = source, .idmapped = true, .uid_mappings = uids, .gid_mappings = gids};
	auto_close int tree =
		mount_open_for_child(&(struct filesystem_plan){}, &step, 0, &(struct error){});

	return tree >= 0;
}

/*
 * An ordinary user's sandbox acts as that user on the host. Root's acts as nobody there, so where
 * that would not be enough, it is shown the owner's files as its own. What it leaves in a folder
 * that all can write to, the next sandbox can change, although that has other ids.
 */
void mount_map_owner(struct arena *arena, const struct create_request *create,
		     const struct stat *source, bool writable, struct oci_mount *mount)
{
	const struct oci_linux *os = &create->config->os;
	const struct oci_user user = sandbox_user_of(create->config);
	bool root_writes = tiers[create->profile->isolation]->writes_as_root ||
			   create->config->process->user.uid == 0;
	mode_t needed =
		S_IROTH | (writable ? S_IWOTH : 0) | (S_ISDIR(source->st_mode) ? S_IXOTH : 0);
	oci_id_map uids, gids;

	if (!caller_is_host_root())
		return;
	if ((source->st_mode & needed) != needed) {
		uids = as_owner(arena, &os->uid_mappings, user.uid, source->st_uid, root_writes);
		gids = as_owner(arena, &os->gid_mappings, user.gid, source->st_gid, root_writes);
	} else if (os->uid_mappings.count && S_ISDIR(source->st_mode) &&
		   source->st_mode & S_IWOTH) {
		uids = as_any_sandbox(arena, &os->uid_mappings, user.uid);
		gids = as_any_sandbox(arena, &os->gid_mappings, user.gid);
		if (!can_map(mount->source, &uids, &gids))
			return;
	} else {
		return;
	}
	*array_push(arena, &mount->options) = "idmap";
	mount->uid_mappings = uids;
	mount->gid_mappings = gids;
}
