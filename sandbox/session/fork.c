#include "base/file.h"
#include "base/guard.h"
#include "base/path.h"
#include "base/string_set.h"
#include "runtime/checkpoint/criu.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/waiting.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"

struct forking {
	struct container *original;
	const char *criu;
	const string_list *ids;
	struct blueprint blueprint;
	/* The original's disk is copied once, to the home of the last copy, and from there on. */
	const char *disk;
	const char *last_home;
	struct create_request last;
	/* All forks of these processes have one zygote, so that they share what has not changed. */
	const char *zygote;
};

static int check_ids(const struct container *original, const string_list *ids, struct error *err)
{
	auto_string_set struct string_set seen = {};

	for_each(id, *ids) {
		if (session_check_unused(original->arena, original->root, *id, err) < 0)
			return err->code;
		if (!string_set_add(&seen, *id))
			return refuse(err, "the id %s is given twice", *id);
	}
	return 0;
}

static int copy_disk(void *context, struct error *err)
{
	const struct forking *forking = context;
	struct arena *arena = forking->original->arena;

	return disk_copy(
		arena, forking->disk, path_absolute(arena, forking->last_home, DISK_NAME),
		arena_printf(arena, "session %s", forking->ids->items[forking->ids->count - 1]),
		false, err);
}

static int make_copy(struct forking *forking, size_t index, struct error *err)
{
	const struct container *original = forking->original;
	struct clone_order order = {{original->root, forking->ids->items[index], forking->criu},
				    original->record.hibernation.image,
				    .zygote = forking->zygote};
	auto_session struct session clone = NO_SESSION;
	auto_dismiss int guard = sandbox_guard(original->root, order.address.id, err);

	if (guard < 0)
		return guard;
	if (forking->disk && index + 1 < forking->ids->count) {
		order.disk = path_absolute(original->arena, forking->last_home, DISK_NAME);
	} else {
		order.home = forking->last_home;
		order.leases = forking->last.leases;
		forking->last.leases = (string_list){};
	}
	return clone_restore(original->arena, &forking->blueprint, &order, &clone, err)
		       ?: session_establish(&clone, forking->criu, err);
}

static int make_copies(struct forking *forking, struct error *err)
{
	struct container *original = forking->original;
	auto_close int connection = -1;
	const struct copy_request request = {forking->criu, .zygote = forking->zygote, &connection,
					     .while_still = forking->disk ? copy_disk : NULL,
					     .context = forking};

	if ((forking->disk &&
	     home_make(original->arena, &forking->last, &forking->last_home, err) < 0) ||
	    container_dump_for_copy(original, &request, err) < 0)
		return err->code;
	for (size_t made = 0; made < forking->ids->count; made++) {
		if (make_copy(forking, made, err) == 0)
			continue;
		while (made-- > 0)
			container_delete(original->root, forking->ids->items[made], true,
					 &(struct error){});
		return err->code;
	}
	return 0;
}

/* For the guard. The lock waits for the keeper, which finishes the dump and the disk's copy. */
static void clean_up(void *context)
{
	const struct session_address *address = context;
	auto_arena struct arena arena = {};
	auto_container struct container original = NO_CONTAINER;

	if (container_open(&arena, address->root, address->id, LOCK_EXCLUSIVE, &original,
			   &(struct error){}) == 0 &&
	    original.record.hibernation.image && !container_is_hibernated(&original))
		remove_tree_at(AT_FDCWD, original.record.hibernation.image);
	homes_sweep_unfinished();
}

int session_fork(struct arena *arena, const struct session_address *original,
		 const string_list *new_ids, struct error *err)
{
	const struct fd_list outputs = {{STDOUT_FILENO, STDERR_FILENO}, 2};
	auto_session struct session session = NO_SESSION;
	struct container *container = &session.container;
	struct forking forking = {container, original->criu, new_ids};

	if (session_enter(arena, original, LOCK_EXCLUSIVE, &session, err) < 0 ||
	    session_approve_call(&session, original, LOCK_EXCLUSIVE, (struct approval){"fork"},
				 err) < 0)
		return err->code;
	auto_dismiss int guard = guard_start(clean_up, (void *)original, &outputs, err);
	if (guard < 0)
		return guard;
	forking.zygote =
		arena_printf(arena, "forks of %d, started at %ju", container->record.init.pid,
			     (uintmax_t)container->record.init.start_time);
	forking.disk = disk_of(arena, container->config);
	int result = check_ids(container, new_ids, err)
			     ?: blueprint_take(container, &session.settings, &forking.blueprint, err)
			     ?: clone_check_separable(container->config, err)
			     ?: make_copies(&forking, err);

	leases_return(&forking.last.leases, &(struct error){});
	if (container->record.hibernation.image)
		remove_tree_at(AT_FDCWD, container->record.hibernation.image);
	if (result == 0)
		return 0;
	criu_forget_log(err);
	return fail_within(err, "fork session %s", container->id);
}
