#include "sandbox/ids.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/file.h"
#include "base/path.h"
#include "base/string_set.h"
#include "runtime/linux/credentials.h"
#include "sandbox/pool/folders.h"
#include "sandbox/user.h"

#define LEASES "/run/runcage-ids"
/* After so many taken ids in a row, it is worth looking for forgotten ones. */
#define TRIES_BEFORE_RECLAIM 64

/* Leases of one size, which are counted down from `end`. Their namespaces' owners count up. */
struct id_supply {
	uint32_t end, size, count;
	/* The rest are used only when these are all taken. */
	uint32_t preferred;
};

static const struct id_supply singles = {0x7ffd0000, 1, 60000, 60000};
/* The preferred ones lie above 2,000,200,000, where SSSD's ids for Active Directory end. */
static const struct id_supply ranges = {0x7ffb0000, SANDBOX_IDS, 4000, 2000};

/* A record can outlast a reboot, and must not name a lease of the next boot's. */
static const char *lease_folder(struct arena *arena)
{
	char boot[BOOT_ID_SIZE];

	return arena_printf(arena, LEASES "/%s", read_boot_id(boot) < 0 ? "boot" : boot);
}

struct lease {
	const char *path, *holder, *root;
};

/* Returns false if there is a record that cannot be read now. */
static bool note_leases_in(struct arena *arena, const char *root, struct string_set *listed)
{
	struct error err;
	string_list ids;

	if (container_list(arena, root, &ids, &err) < 0)
		return false;
	for_each(id, ids) {
		auto_container struct container container = NO_CONTAINER;
		int result = container_open(arena, root, *id, UNLOCKED, &container, &err);

		if (result < 0 && result != -ENOENT)
			result = container_open_folder(arena, root, *id, &container, &err)
					 ?: record_read_first(arena, container.dir,
							      &container.record, &err);
		if (result < 0 && result != -ENOENT)
			return false;
		for_each(lease, container.record.leases)
			string_set_add(listed, *lease);
	}
	return true;
}

/* In the order in which a pool's member moves, so that it cannot slip past. */
static bool note_leases(struct arena *arena, const char *root, struct string_set *listed)
{
	const char *pools = arena_printf(arena, "%s/" POOLS_FOLDER, root);
	string_list names;
	bool is_whole = container_list(arena, pools, &names, &(struct error){}) == 0;

	for_each(name, names) {
		const char *const shelves[] = {POOL_WARMING_FOLDER, POOL_READY_FOLDER};
		for_each_in_array(shelf, shelves)
			is_whole &= note_leases_in(
				arena, arena_printf(arena, "%s/%s/%s", pools, *name, *shelf),
				listed);
	}
	return is_whole && note_leases_in(arena, root, listed);
}

/* "PID START_TIME STATE_ROOT", or "" if the lease is gone. */
static const char *read_holder(struct arena *arena, const char *lease)
{
	return path_read_link(arena, AT_FDCWD, lease) ?: "";
}

/* Returns the state root, or NULL while the maker may still write a record. */
static const char *root_of_dead_maker(const char *holder)
{
	char *rest;

	return process_named_has_ended(holder, &rest) && *rest == ' ' ? rest + 1 : NULL;
}

void sandbox_ids_reclaim(void)
{
	auto_arena struct arena arena = {};
	const char *folder = lease_folder(&arena);
	auto_closedir DIR *listing = opendir(folder);
	auto_string_set struct string_set roots = {}, doubtful = {}, listed = {};
	ARRAY(struct lease) orphans = {};

	if (!listing || TEMP_FAILURE_RETRY(flock(dirfd(listing), LOCK_EX)) < 0)
		return;
	/* The makers first: one that is dead by now has written all that it ever will. */
	for (struct dirent *entry; (entry = next_entry(listing));) {
		const char *path = arena_printf(&arena, "%s/%s", folder, entry->d_name);
		const char *holder = read_holder(&arena, path), *root = root_of_dead_maker(holder);
		if (root)
			*array_push(&arena, &orphans) = (struct lease){path, holder, root};
	}
	for_each(lease, orphans) {
		if (string_set_add(&roots, lease->root) &&
		    !note_leases(&arena, lease->root, &listed))
			string_set_add(&doubtful, lease->root);
		/* It may have been returned and taken again meanwhile. */
		if (!string_set_has(&doubtful, lease->root) &&
		    !string_set_has(&listed, lease->path) &&
		    text_is(read_holder(&arena, lease->path), lease->holder))
			unlink(lease->path);
	}
}

static int describe_holder(struct arena *arena, const char *root, const char **holder)
{
	const char *here = root[0] == '/' ? "/" : path_resolve(arena, ".");
	char *path = arena_string(arena, path_absolute(arena, here ?: "/", root));
	char *shelf = strstr(path, "/" POOLS_FOLDER "/");
	struct process_identity maker = {};
	int result = process_identify(getpid(), &maker);

	if (shelf)
		*shelf = '\0';
	*holder = arena_printf(arena, "%d %" PRIu64 " %s", maker.pid, maker.start_time, path);
	return result;
}

/* From a random place on, so that the first try succeeds, and an id is not soon used again. */
static int take(struct arena *arena, struct create_request *create, const struct id_supply *supply,
		uint32_t *first, struct error *err)
{
	const char *folder = lease_folder(arena), *holder;
	uint32_t start = 0;
	int result = describe_holder(arena, create->root, &holder);

	if (result < 0)
		return fail(err, result, "identify this process");
	(void)!getrandom(&start, sizeof(start), GRND_INSECURE);
	start %= supply->preferred;
	for (uint32_t tries = 0; tries < TRIES_BEFORE_RECLAIM + supply->count; tries++) {
		uint32_t step = tries < TRIES_BEFORE_RECLAIM ? tries : tries - TRIES_BEFORE_RECLAIM;
		uint32_t place =
			step < supply->preferred ? (start + step) % supply->preferred : step;

		if (tries == TRIES_BEFORE_RECLAIM)
			sandbox_ids_reclaim();
		*first = supply->end - (place + 1) * supply->size;
		const char *path = arena_printf(arena, "%s/%u", folder, *first);
		result = or_errno(symlink(holder, path));
		if (result == -ENOENT)
			result = make_directories(folder, 0700) ?: or_errno(symlink(holder, path));
		if (result == 0) {
			*array_push(arena, &create->leases) = path;
			create->namespace_owner = supply->end + place;
		}
		if (result != -EEXIST)
			return result < 0 ? fail(err, result, "lease the sandbox's ids in " LEASES)
					  : 0;
	}
	return fail_saying(err, -EUSERS,
			   "no ids are left for another sandbox: %u have them; close some sessions",
			   supply->count);
}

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
	uint32_t leased;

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
	if (take(arena, create, count == 1 ? &singles : &ranges, &leased, err) < 0)
		return may_share && err->code == -EROFS ? share(LEASES " is read-only") : err->code;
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
	uint32_t leased;

	for_each(part, config->os.uid_mappings)
		if (part->host_id >= LEASED_IDS_FIRST && part->host_id < LEASED_IDS_END)
			old = *part;
	/* A bundle's ids are its operator's choice, and an ordinary user's are their own. */
	if (!old.size || !create->has_door || !caller_is_host_root())
		return 0;
	if (take(arena, create, old.size == 1 ? &singles : &ranges, &leased, err) < 0)
		return err->code;
	move_ids(arena, &config->os.uid_mappings, old, leased);
	move_ids(arena, &config->os.gid_mappings, old, leased);
	for_each(mount, config->mounts) {
		move_ids(arena, &mount->uid_mappings, old, leased);
		move_ids(arena, &mount->gid_mappings, old, leased);
	}
	return 0;
}
