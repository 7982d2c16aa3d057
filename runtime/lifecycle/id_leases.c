#include "runtime/lifecycle/id_leases.h"

#include <glob.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/file.h"
#include "base/path.h"
#include "base/string_set.h"
#include "runtime/state/pool_folders.h"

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
static const struct id_supply ranges = {0x7ffb0000, LEASED_RANGE, 4000, 2000};

/* A record can outlast a reboot, and must not name a lease of the next boot's. */
static const char *lease_folder(struct arena *arena)
{
	char boot[BOOT_ID_SIZE];

	return arena_printf(arena, ID_LEASES "/%s", read_boot_id(boot) < 0 ? "boot" : boot);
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

void id_leases_reclaim(void)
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

/* Whether a container still has the ids of another that is gone: see id_lease_share(). */
static bool is_shared(struct arena *arena, const char *lease)
{
	glob_t found = {};
	int result = glob(arena_printf(arena, "%s+*", lease), GLOB_NOSORT, NULL, &found);

	globfree(&found);
	return result != GLOB_NOMATCH;
}

/* From a random place on, so that the first try succeeds, and an id is not soon used again. */
int id_lease_take(struct arena *arena, struct create_request *create, uint32_t count,
		  struct leased_ids *leased, struct error *err)
{
	const struct id_supply *supply = count == 1 ? &singles : &ranges;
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
			id_leases_reclaim();
		*leased = (struct leased_ids){supply->end - (place + 1) * supply->size,
					      supply->end + place};
		const char *path = arena_printf(arena, "%s/%u", folder, leased->first);
		result = or_errno(symlink(holder, path));
		if (result == -ENOENT)
			result = make_directories(folder, 0700) ?: or_errno(symlink(holder, path));
		if (result == 0 && supply == &ranges && is_shared(arena, path))
			result = or_errno(unlink(path)) ?: -EEXIST;
		if (result == 0)
			*array_push(arena, &create->leases) = path;
		if (result != -EEXIST)
			return result < 0 ? fail(err, result, "lease ids in " ID_LEASES) : 0;
	}
	return fail_saying(
		err, -EUSERS,
		"no ids are left for another container or sandbox: %u have them; end some",
		supply->count);
}

int id_lease_share(struct arena *arena, struct create_request *create, uint32_t first,
		   struct error *err)
{
	const char *holder;
	uint64_t name = 0;
	int result = describe_holder(arena, create->root, &holder);

	(void)!getrandom(&name, sizeof(name), GRND_INSECURE);
	const char *path = arena_printf(arena, "%s/%u+%" PRIx64, lease_folder(arena), first, name);
	result = result ?: or_errno(symlink(holder, path));
	if (result < 0)
		return fail(err, result, "share a lease of ids in " ID_LEASES);
	*array_push(arena, &create->leases) = path;
	return 0;
}
