#include "sandbox/pool/member.h"

#include <signal.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/number.h"
#include "runtime/checkpoint/process_status.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/monitor/monitor.h"
#include "sandbox/pool/image.h"
#include "sandbox/pool/priority.h"

/* In a member's folder: how many processes it had when it was frozen. */
#define CENSUS_FILE "processes"
#define DOOMING_SIGNALS (1ULL << (SIGKILL - 1) | 1ULL << (SIGTERM - 1))

/*
 * A bundle's member is restored before anybody has said where its standard output and error go, so
 * it writes to FIFOs, which its monitor empties after the claim. They are made beside its folder,
 * which does not exist yet, and open for reading too, so that a write never raises SIGPIPE.
 */
static int make_fifo(const char *path, int *fd, struct error *err)
{
	/* For any user inside who opens /dev/stdout. The shelf is root's alone. */
	if (mkfifo(path, 0600) < 0 || chmod(path, 0666) < 0 ||
	    (*fd = open_at(AT_FDCWD, path, O_RDWR)) < 0)
		return fail(err, -errno, "make %s", path);
	return 0;
}

static int freeze(struct session *clone, struct error *err)
{
	struct container *member = &clone->container;
	bool gets_timers = clone->settings.idle_pause_ms || clone->settings.lifetime_ms;
	pid_list processes = {};

	if (cgroup_freeze(&member->record.cgroup, true, err) < 0 ||
	    cgroup_processes(member->arena, &member->record.cgroup, &processes, err) < 0 ||
	    container_release(member, gets_timers, err) < 0)
		return err->code;
	const char *count = arena_printf(member->arena, "%zu", processes.count);
	int result = replace_file_at(member->dir, CENSUS_FILE, count, strlen(count), 0600);
	return result < 0 ? fail(err, result, "store member %s", member->id) : 0;
}

static int restore(const struct pool *pool, const struct pool_definition *definition,
		   const struct pool_image *image, struct container *member, struct error *err)
{
	const char *shelf = pool_shelf(pool, POOL_WARMING_FOLDER),
		   *id = sandbox_new_id(pool->arena, pool->name);
	const char *paths[2] = {};
	int output[2] = {-1, -1};
	struct session clone = NO_SESSION;
	const struct clone_order order = {{shelf, id, definition->criu},
					  pool_store_path(pool, POOL_IMAGE),
					  image->blueprint.session ? NULL : output,
					  .is_spare = true,
					  .disk = pool_store_path(pool, POOL_DISK)};
	const struct blueprint blueprint =
		pool->yields ? priority_lower(pool->arena, &image->blueprint) : image->blueprint;
	int result = make_directories(shelf, 0700);

	if (result < 0)
		return fail(err, result, "make %s", shelf);
	for (int i = 0; i < 2 && order.output && result == 0; i++) {
		paths[i] = arena_printf(pool->arena, "%s/.%s.%s", shelf, id, monitor_fifos[i]);
		result = make_fifo(paths[i], &output[i], err);
	}
	if (result == 0)
		result = clone_restore(pool->arena, &blueprint, &order, &clone, err)
				 ?: freeze(&clone, err);
	if (result == 0 && pool->yields)
		result = priority_restore(&clone, &image->blueprint, err);
	for (int i = 0; i < 2 && paths[i]; i++) {
		if (result == 0 &&
		    renameat(AT_FDCWD, paths[i], clone.container.dir, monitor_fifos[i]) < 0)
			result = fail(err, -errno, "move %s", paths[i]);
		close_fd(&output[i]);
		unlink(paths[i]);
	}
	if (result < 0 && clone.container.dir >= 0)
		container_abandon(&clone.container);
	*member = clone.container;
	return result;
}

/* A change of lock lets others in, who may have deleted the pool or made the image already. */
static int renew_image(const struct pool *pool, int store, const char *failed, struct error *err)
{
	struct pool_definition definition;
	struct pool_image image;

	pool_lock_for_renewal(store);
	if (pool_read_definition(pool, store, &definition, err) < 0)
		return err->code;
	if (pool_image_read(pool, store, &definition, &image, err) == 0 &&
	    !text_is(image.generation, failed))
		return 0;
	if (pool_image_build(pool, store, &definition, err) < 0)
		return fail_within(err, "warm up pool %s again", pool->name);
	return members_destroy(pool, err);
}

int member_make(const struct pool *pool, int store, bool may_renew, struct container *member,
		struct error *err)
{
	struct pool_definition definition;
	struct pool_image image;

	for (;; may_renew = false) {
		TEMP_FAILURE_RETRY(flock(store, LOCK_SH));
		if (pool_read_definition(pool, store, &definition, err) < 0)
			return err->code;
		int result = pool_image_read(pool, store, &definition, &image, err)
				     ?: restore(pool, &definition, &image, member, err);
		if (result == 0 || !may_renew)
			return result;
		if (renew_image(pool, store, image.generation, err) < 0)
			return err->code;
	}
}

int member_shelve(const struct pool *pool, struct container *member, struct error *err)
{
	const char *shelf = pool_shelf(pool, POOL_READY_FOLDER);
	int result = make_directories(shelf, 0700);

	return result < 0 ? fail(err, result, "make %s", shelf)
			  : container_move(member, shelf, member->id, err);
}

int member_take(const struct pool *pool, const char *shelf, const char *id, bool waits,
		struct container *member)
{
	struct error ignored;
	int result = container_open_folder(pool->arena, shelf, id, member, &ignored);

	if (result < 0)
		return result;
	/* By the time it is locked, the folder may be the container of whoever claimed it. */
	result = or_errno(TEMP_FAILURE_RETRY(flock(member->dir, LOCK_EX | (waits ? 0 : LOCK_NB))))
			 ?: or_errno(access(arena_printf(pool->arena, "%s/%s", shelf, id), F_OK));
	if (result == 0 && container_lock(member, UNLOCKED, &ignored) < 0)
		result = ignored.code == -ENOENT ? -EINVAL : ignored.code;
	if (result < 0)
		container_close(member);
	return result;
}

/* Under cgroup v1, a frozen process that is killed does not end until it is thawed. */
static bool is_doomed(pid_t pid)
{
	auto_buffer struct buffer status = {};

	return process_status_read(pid, &status) < 0 ||
	       (process_status_field(&status, "SigPnd", 16) |
		process_status_field(&status, "ShdPnd", 16)) &
		       DOOMING_SIGNALS;
}

bool member_is_sound(const struct container *member)
{
	pid_list processes = {};
	uint64_t expected;
	char text[16];

	if (container_status(member) != STATUS_PAUSED ||
	    read_value_at(member->dir, CENSUS_FILE, text, sizeof(text)) < 0 ||
	    parse_unsigned(text, INT32_MAX, &expected) < 0 ||
	    cgroup_processes(member->arena, &member->record.cgroup, &processes, &(struct error){}) <
		    0)
		return false;
	for_each(pid, processes)
		if (is_doomed(*pid))
			return false;
	return processes.count == expected;
}

bool member_looks_sound(const char *shelf, const char *id)
{
	auto_arena struct arena arena = {};
	auto_container struct container member = NO_CONTAINER;

	return container_open(&arena, shelf, id, UNLOCKED, &member, &(struct error){}) == 0 &&
	       member_is_sound(&member);
}

/* So that they die side by side. A claim passes over one that has been killed. */
static void kill_ahead(const struct pool *pool, const char *shelf, const string_list *ids)
{
	for_each(id, *ids) {
		auto_container struct container member = NO_CONTAINER;
		if (member_take(pool, shelf, *id, false, &member) == 0)
			container_kill(&member, SIGKILL, false, &(struct error){});
	}
}

int members_destroy(const struct pool *pool, struct error *err)
{
	const char *const shelves[] = {pool_shelf(pool, POOL_READY_FOLDER),
				       pool_shelf(pool, POOL_WARMING_FOLDER)};

	for_each_in_array(shelf, shelves) {
		string_list ids;
		if (container_list(pool->arena, *shelf, &ids, err) < 0)
			return err->code;
		kill_ahead(pool, *shelf, &ids);
		for_each(id, ids) {
			auto_container struct container member = NO_CONTAINER;
			/* What cannot be taken has been claimed, or its record is damaged. */
			int result = member_take(pool, *shelf, *id, true, &member) == 0
					     ? container_destroy(&member, err)
					     : container_delete(*shelf, *id, true, err);
			if (result < 0)
				return result;
		}
	}
	return 0;
}
