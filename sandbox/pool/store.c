#include "sandbox/pool/store.h"

#include <inttypes.h>
#include <sys/file.h>

#include "base/file.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/linux/credentials.h"

#define DISK_STORES "/var/lib/runcage/pools"
/* Held by whoever waits for the exclusive lock to renew the image. */
#define RENEWAL_LOCK "renewal.lock"

#define FIELD(...) SCHEMA_FIELD(struct pool_definition, __VA_ARGS__)
STRUCT_SCHEMA(definition_schema, struct pool_definition) = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(size, "size", schema_u32, SCHEMA_REQUIRED),
	FIELD(words, "options", schema_string_list),
	FIELD(directory, "directory", schema_string, SCHEMA_REQUIRED),
	FIELD(search_path, "path", schema_string, SCHEMA_REQUIRED),
	FIELD(profile, "profile", schema_string),
	FIELD(criu, "criu", schema_string),
	FIELD(systemd_cgroup, "systemdCgroup", schema_bool),
	{},
};

const char *pool_stores(struct arena *arena, const char *root)
{
	char *clean = path_clean(arena, root), *above = arena_string(arena, clean);
	auto_close int folder = -1;

	/* After a reboot, the root itself is not there yet. */
	while ((folder = open_at(AT_FDCWD, *above ? above : "/", O_PATH)) < 0 && *above)
		*strrchr(above, '/') = '\0';
	if (!folder_is_in_memory(folder))
		return arena_printf(arena, "%s/" POOLS_FOLDER, clean);
	return arena_printf(arena, DISK_STORES "/%016" PRIx64, text_hash(clean, strlen(clean)));
}

const char *pool_store_path(const struct pool *pool, const char *name)
{
	return arena_printf(pool->arena, "%s/%s%s%s", pool_stores(pool->arena, pool->root),
			    pool->name, name ? "/" : "", name ?: "");
}

const char *pool_shelf(const struct pool *pool, const char *shelf)
{
	return arena_printf(pool->arena, "%s/" POOLS_FOLDER "/%s%s%s", pool->root, pool->name,
			    shelf ? "/" : "", shelf ?: "");
}

int pool_check_name(const struct pool *pool, struct error *err)
{
	if (container_check_id(pool->name, err) < 0)
		return fail_within(err, "a pool is named like a container");
	if (!caller_is_host_root())
		return fail_saying(err, -EPERM, "pool %s: pools need root, as CRIU does",
				   pool->name);
	return 0;
}

static int fail_missing(const struct pool *pool, struct error *err)
{
	return fail_saying(err, -ENOENT, "pool %s does not exist", pool->name);
}

int pool_lock(const struct pool *pool, int operation, struct error *err)
{
	auto_close int store =
		open_at(AT_FDCWD, pool_store_path(pool, NULL), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	struct stat about;

	if (store == -ENOENT)
		return fail_missing(pool, err);
	if (store < 0 || (operation && TEMP_FAILURE_RETRY(flock(store, operation)) < 0) ||
	    fstat(store, &about) < 0)
		return fail(err, store < 0 ? store : -errno, "lock pool %s", pool->name);
	return about.st_nlink ? take_fd(&store) : fail_missing(pool, err);
}

int pool_lock_file(int store, const char *name, int operation)
{
	/* Under the pool's lock, or the file could appear in a folder that is being removed. */
	int shared = or_errno(TEMP_FAILURE_RETRY(flock(store, LOCK_SH)));
	auto_close int lock = shared < 0 ? shared : open_at(store, name, O_RDONLY | O_CREAT);

	flock(store, LOCK_UN);
	return lock < 0 ? lock : or_errno(TEMP_FAILURE_RETRY(flock(lock, operation))) ?: take_fd(&lock);
}

void pool_lock_for_renewal(int store)
{
	auto_close int renewal = pool_lock_file(store, RENEWAL_LOCK, LOCK_EX);

	TEMP_FAILURE_RETRY(flock(store, LOCK_EX));
}

void pool_lock_behind_renewal(int store)
{
	auto_close int renewal = open_at(store, RENEWAL_LOCK, O_RDONLY);

	if (renewal >= 0)
		TEMP_FAILURE_RETRY(flock(renewal, LOCK_SH));
	TEMP_FAILURE_RETRY(flock(store, LOCK_SH));
}

int pool_read_definition(const struct pool *pool, int store, struct pool_definition *definition,
			 struct error *err)
{
	*definition = (struct pool_definition){};
	int result = schema_read_file(pool->arena, store, POOL_DEFINITION, &definition_schema,
				      definition, err);
	if (result < 0)
		return result == -ENOENT ? fail_missing(pool, err)
					 : fail_within(err, "pool %s", pool->name);
	if (definition->version != POOL_VERSION)
		return refuse(err, "pool %s is of another version of runcage; delete it",
			      pool->name);
	definition->criu = pool->criu
				   ?: access(definition->criu ?: "", X_OK) == 0 ? definition->criu
										: NULL;
	return 0;
}

int pool_write_definition(const struct pool *pool, int store,
			  const struct pool_definition *definition, struct error *err)
{
	struct pool_definition stored = *definition;

	stored.version = POOL_VERSION;
	int result = json_write_file(schema_encode(pool->arena, &definition_schema, &stored), store,
				     POOL_DEFINITION);
	auto_close int file = result < 0 ? result : open_at(store, POOL_DEFINITION, O_RDONLY);
	result = file < 0 ? file : or_errno(fsync(file)) ?: or_errno(fsync(store));
	return result < 0 ? fail(err, result, "store pool %s", pool->name) : 0;
}

void pool_report(const struct pool *pool, const char *text)
{
	if (pool->progress)
		pool->progress(text);
}
