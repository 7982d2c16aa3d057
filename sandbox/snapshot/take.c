#include <stdio.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/guard.h"
#include "base/path.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/linux/credentials.h"
#include "sandbox/session/clone.h"
#include "sandbox/snapshot/store.h"
#include "sandbox/storage/disk.h"

/* Where the last file is written first. */
#define DRAFT "draft"

struct taking {
	struct container *container;
	const char *name;
	const char *path;
	/* The session's, or NULL. */
	const char *disk;
	struct saved_session saved;
};

static int copy_disk(void *context, struct error *err)
{
	const struct taking *taking = context;
	struct arena *arena = taking->container->arena;

	return disk_copy(arena, taking->disk, path_absolute(arena, taking->path, DISK_NAME),
			 arena_printf(arena, "snapshot %s", taking->name), true, err);
}

/* The file that makes it whole gets its name only once it, and all else, is on disk. */
static int finish(const struct taking *taking, int folder, struct error *err)
{
	struct arena *arena = taking->container->arena;
	const char *draft = path_absolute(arena, taking->path, DRAFT);

	if (mkdir(draft, 0700) < 0)
		return fail(err, -errno, "make %s", draft);
	if (saved_session_write(arena, draft, taking->saved, err) < 0)
		return err->code;
	int result = sync_at(folder, DRAFT "/" SAVED_SESSION_FILE) ?: sync_at(folder, ".");
	result = result
			 ?: or_errno(renameat(folder, DRAFT "/" SAVED_SESSION_FILE, folder,
					      SAVED_SESSION_FILE));
	rmdir(draft);
	result = result ?: sync_at(folder, ".") ?: sync_at(folder, "..");
	return result < 0 ? fail(err, result, "write %s to disk", taking->path) : 0;
}

/* For the guard. The lock waits for the keeper, which finishes what it has begun. */
static void clean_up(void *path)
{
	auto_arena struct arena arena = {};

	snapshot_remove_unfinished(&arena, path, LOCK_EX);
}

static int save(struct taking *taking, struct copy_request request, struct error *err)
{
	const struct fd_list outputs = {{STDOUT_FILENO, STDERR_FILENO}, 2};
	struct arena *arena = taking->container->arena;

	if (snapshot_locate(arena, taking->name, &taking->path, err) < 0)
		return err->code;
	auto_dismiss int guard = guard_start(clean_up, (void *)taking->path, &outputs, err);
	auto_close int folder =
		guard < 0 ? guard : snapshot_make_folder(arena, taking->name, &taking->path, err);
	if (folder < 0)
		return folder;
	request.image = path_absolute(arena, taking->path, SNAPSHOT_MEMORY);
	request.while_still = taking->disk ? copy_disk : NULL;
	request.context = taking;
	if (container_dump_for_copy(taking->container, &request, err) == 0 &&
	    finish(taking, folder, err) == 0)
		return 0;
	unlinkat(folder, SAVED_SESSION_FILE, 0);
	leases_return(&(string_list){&taking->path, 1}, &(struct error){});
	return err->code;
}

static int check_memory_can_be_saved(const struct container *container, const char **criu,
				     struct error *err)
{
	const struct tier *tier = container_tier(container);

	if (!caller_is_host_root())
		return fail_saying(err, -EPERM, "saving memory takes CRIU, which needs root");
	return tier->has_own_kernel ? 0 : criu_locate(container->arena, *criu, criu, err);
}

int snapshot_take(struct arena *arena, const struct session_address *address, const char *name,
		  bool with_memory, struct error *err)
{
	auto_session struct session session = NO_SESSION;
	struct container *container = &session.container;
	struct taking taking = {container, name};
	struct copy_request request = {address->criu};
	struct error reason = {-EINVAL, "its memory was not asked for"};

	if (snapshot_check_unused(arena, name, err) < 0 ||
	    session_enter(arena, address, LOCK_EXCLUSIVE, &session, err) < 0)
		return err->code;
	taking.disk = disk_of(arena, container->config);
	request.skips_memory =
		!with_memory || check_memory_can_be_saved(container, &request.criu, &reason) < 0;
	if (request.skips_memory && !taking.disk)
		return fail_saying(
			err, reason.code,
			"session %s has its files in memory, and %s; with --storage disk its files could be saved",
			address->id, reason.message);
	if (session_approve_call(&session, address, LOCK_EXCLUSIVE, (struct approval){"snapshot"},
				 err) < 0)
		return err->code;
	taking.saved.id = address->id;
	taking.saved.created = arena_string(arena, timestamp_now().text);
	if (clone_check_separable(container->config, err) < 0 ||
	    blueprint_take(container, &session.settings, &taking.saved.blueprint, err) < 0 ||
	    save(&taking, request, err) < 0) {
		criu_forget_log(err);
		return fail_within(err, "snapshot of session %s", address->id);
	}
	if (request.skips_memory && with_memory)
		warning("snapshot %s has the files of session %s, but not its processes: %s", name,
			address->id, reason.message);
	return 0;
}
