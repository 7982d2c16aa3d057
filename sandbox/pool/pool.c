#include <sys/file.h>

#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/linux/credentials.h"
#include "sandbox/pool/image.h"
#include "sandbox/pool/member.h"

/* Needs the exclusive lock. */
static int remove_pool(const struct pool *pool, struct error *err)
{
	const char *const folders[] = {pool_shelf(pool, NULL), pool_store_path(pool, NULL)};

	unlink(pool_store_path(pool, POOL_DEFINITION));
	if (members_destroy(pool, err) < 0)
		return err->code;
	for_each_in_array(folder, folders) {
		int result = remove_tree_at(AT_FDCWD, *folder);
		if (result < 0)
			return fail(err, result, "remove %s", *folder);
	}
	/* Each stays while it holds another pool. */
	rmdir(arena_printf(pool->arena, "%s/" POOLS_FOLDER, pool->root));
	rmdir(pool_stores(pool->arena, pool->root));
	return 0;
}

/* Whoever had the lock before may have removed the folder, or the one above it. */
static int make_store(const struct pool *pool, struct error *err)
{
	const char *path = pool_store_path(pool, NULL);
	int result = -ENOENT;

	for (int attempt = 0; result == -ENOENT && attempt < 3; attempt++) {
		if (access(pool_store_path(pool, POOL_DEFINITION), F_OK) == 0)
			return fail_saying(err, -EEXIST, "pool %s already exists", pool->name);
		result = make_directories(path, 0700);
		result = result < 0 ? fail(err, result, "make %s", path)
				    : pool_lock(pool, LOCK_EX, err);
	}
	return result;
}

/* The store is gone, with any log of CRIU's. */
static int fail_to_create(const struct pool *pool, struct error *err)
{
	criu_forget_log(err);
	return fail_within(err, "create pool %s", pool->name);
}

static int define(const struct pool *pool, const struct pool_definition *definition,
		  struct error *err)
{
	auto_close int store = make_store(pool, err);
	struct error later;

	if (store < 0)
		return store;
	if (faccessat(store, POOL_DEFINITION, F_OK, 0) == 0)
		return fail_saying(err, -EEXIST, "pool %s already exists", pool->name);
	if (members_destroy(pool, err) == 0 &&
	    pool_image_build(pool, store, definition, err) == 0 &&
	    pool_write_definition(pool, store, definition, err) == 0)
		return 0;
	if (remove_pool(pool, &later) < 0)
		warning("%s", later.message);
	return fail_to_create(pool, err);
}

int pool_create(const struct pool *pool, const struct pool_definition *definition,
		struct error *err)
{
	struct error later;

	if (pool_check_name(pool, err) < 0 || define(pool, definition, err) < 0)
		return err->code;
	if (pool_fill(pool, err) == 0)
		return 0;
	if (pool_delete(pool, &later) < 0 && later.code != -ENOENT)
		warning("%s", later.message);
	return fail_to_create(pool, err);
}

int pool_read_status(const struct pool *pool, struct pool_status *status, struct error *err)
{
	auto_close int store = pool_check_name(pool, err) ?: pool_lock(pool, 0, err);
	struct pool_definition definition;
	const char *shelf = pool_shelf(pool, POOL_READY_FOLDER);
	char failure[sizeof(err->message)];
	string_list ids;

	if (store < 0 || pool_read_definition(pool, store, &definition, err) < 0)
		return err->code;
	*status = (struct pool_status){definition.size};
	container_list(pool->arena, shelf, &ids, &(struct error){});
	for_each(id, ids)
		status->ready += member_looks_sound(shelf, *id);
	if (read_value_at(store, POOL_FAILURE, failure, sizeof(failure)) == 0)
		status->failure = arena_string(pool->arena, failure);
	if (status->ready < status->size)
		pool_start_refill(pool, status->ready < ids.count);
	return 0;
}

int pool_list(struct arena *arena, const char *root, string_list *names, struct error *err)
{
	const char *stores = pool_stores(arena, root);
	string_list folders = {};

	*names = folders;
	if (caller_is_host_root() && container_list(arena, stores, &folders, err) < 0)
		return err->code;
	for_each(name, folders)
		if (access(arena_printf(arena, "%s/%s/" POOL_DEFINITION, stores, *name), F_OK) == 0)
			*array_push(arena, names) = *name;
	return 0;
}

int pool_delete(const struct pool *pool, struct error *err)
{
	if (pool_check_name(pool, err) < 0)
		return err->code;
	/* Ahead of the lock, so that a refill stops after the members that it is at. */
	unlink(pool_store_path(pool, POOL_DEFINITION));
	auto_close int store = pool_lock(pool, LOCK_EX, err);
	return store < 0 ? store : remove_pool(pool, err);
}
