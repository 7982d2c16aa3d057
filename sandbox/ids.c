#include "sandbox/ids.h"

#include <linux/capability.h>

#include "base/file.h"
#include "runtime/linux/credentials.h"
#include "sandbox/user.h"

oci_id_map sandbox_ids_all_but(struct arena *arena, uint32_t id, uint32_t host_id)
{
	const struct oci_id_mapping parts[] = {
		{0, 0, id},
		{id, host_id, 1},
		{id + 1, id + 1, LEASED_IDS_FIRST - (id + 1)},
		{LEASED_IDS_END, LEASED_IDS_END, UINT32_MAX - LEASED_IDS_END},
	};
	oci_id_map map = {};

	for_each_in_array(part, parts)
		*array_push(arena, &map) = *part;
	return map;
}

/* Returns why not, or NULL. */
static const char *lacks_user_namespaces(void)
{
	char most[16] = "";

	read_value_at(AT_FDCWD, "/proc/sys/user/max_user_namespaces", most, sizeof(most));
	if (text_is(most, "0"))
		return "user.max_user_namespaces is 0";
	return access("/proc/self/ns/user", F_OK) < 0 ? "this kernel has none" : NULL;
}

static int take(struct arena *arena, struct create_request *create, uint32_t count, uint32_t *first,
		struct error *err)
{
	struct leased_ids leased;

	if (id_lease_take(arena, create, count, &leased, err) < 0)
		return err->code;
	*first = leased.first;
	create->namespace_owner = leased.owner;
	return 0;
}

static int share(const char *why)
{
	warning("the sandbox shares its host ids with others, as %s", why);
	return 0;
}

int sandbox_ids_lease(struct arena *arena, struct create_request *create, uint32_t first,
		      uint32_t count, struct error *err)
{
	struct oci_linux *os = &create->config->os;
	const char *lack = lacks_user_namespaces();
	bool may_share = count == 1;
	uint32_t leased = 0;

	/* A map that has the host's root in it takes CAP_SETFCAP. */
	if (may_share && (lack || !(credentials_grantable() >> CAP_SETFCAP & 1)))
		return share(lack ?: "root lacks CAP_SETFCAP");
	if (lack)
		return refuse(err,
			      "--image, --user and --storage disk need a user namespace, and %s",
			      lack);
	/* Such a kernel runs as the namespace's root, which is then not to be the host's. */
	if (tiers[create->profile->isolation]->has_own_kernel) {
		first = 0;
		count = SANDBOX_IDS;
	}
	if (take(arena, create, count, &leased, err) < 0)
		return may_share && err->code == -EROFS ? share(ID_LEASES " is read-only")
							: err->code;
	*array_push(arena, &os->namespaces) = (struct oci_namespace){NAMESPACE_USER};
	/* The host's files keep their owners. Without a capability, it can become none of those. */
	if (count == 1)
		os->uid_mappings = sandbox_ids_all_but(arena, first, leased);
	else
		*array_push(arena, &os->uid_mappings) =
			(struct oci_id_mapping){first, leased, count};
	os->gid_mappings = os->uid_mappings;
	return 0;
}

/* The original's map stays as it is. */
static void move_ids(struct arena *arena, oci_id_map *map, struct oci_id_mapping old, uint32_t to)
{
	const oci_id_map original = *map;

	*map = (oci_id_map){};
	for_each(part, original) {
		struct oci_id_mapping *copy = array_push(arena, map);
		*copy = *part;
		if (part->host_id < old.host_id || part->host_id - old.host_id >= old.size)
			continue;
		copy->host_id = to + (part->host_id - old.host_id);
		if (part->container_id == part->host_id)
			copy->container_id = copy->host_id;
	}
}

int sandbox_ids_renew(struct arena *arena, struct create_request *create, struct error *err)
{
	struct oci_config *config = create->config;
	struct oci_id_mapping old = {};
	uint32_t leased = 0;

	for_each(part, config->os.uid_mappings)
		if (part->host_id >= LEASED_IDS_FIRST && part->host_id < LEASED_IDS_END)
			old = *part;
	/* A bundle's ids are its operator's choice, and an ordinary user's are their own. */
	if (!old.size || !create->has_door || !caller_is_host_root())
		return 0;
	if (take(arena, create, old.size, &leased, err) < 0)
		return err->code;
	move_ids(arena, &config->os.uid_mappings, old, leased);
	move_ids(arena, &config->os.gid_mappings, old, leased);
	for_each(mount, config->mounts) {
		move_ids(arena, &mount->uid_mappings, old, leased);
		move_ids(arena, &mount->gid_mappings, old, leased);
	}
	return 0;
}
