#include "sandbox/root/owners.h"

#include "runtime/linux/credentials.h"
#include "sandbox/root/root.h"

#define NOBODY 65534

/* Where a tier makes a file as root and then gives it away, root needs an id on the mount too. */
static void map_id(struct arena *arena, const struct tier *tier, uint32_t owner, oci_id_map *map)
{
	*array_push(arena, map) = (struct oci_id_mapping){owner, SANDBOX_UID, 1};
	if (tier->writes_as_root)
		*array_push(arena, map) =
			(struct oci_id_mapping){owner == NOBODY ? NOBODY - 1 : NOBODY, 0, 1};
}

/*
 * An ordinary user's sandbox acts as that user on the host. Root's acts as nobody there, so where
 * that would not be enough, it is shown the owner's files as its own.
 */
void mount_map_owner(struct arena *arena, const struct create_request *create,
		     const struct stat *source, bool writable, struct oci_mount *mount)
{
	const struct tier *tier = tiers[create->profile->isolation];
	mode_t needed =
		S_IROTH | (writable ? S_IWOTH : 0) | (S_ISDIR(source->st_mode) ? S_IXOTH : 0);

	if ((source->st_mode & needed) == needed || !caller_is_host_root())
		return;
	*array_push(arena, &mount->options) = "idmap";
	map_id(arena, tier, source->st_uid, &mount->uid_mappings);
	map_id(arena, tier, source->st_gid, &mount->gid_mappings);
}
