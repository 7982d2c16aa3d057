#include "sandbox/session/waiting.h"

#include "base/file.h"
#include "base/guard.h"
#include "base/path.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "sandbox/session/clone.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"

/*
 * A state root on a disk keeps the folder of the earlier boot's container. All that its record
 * names is gone or is the home's, so the folder alone is removed.
 */
static void remove_stale_state(struct arena *arena, const char *root, const char *id,
			       const struct named_home *home)
{
	auto_container struct container container = NO_CONTAINER;

	if (home->is_of_this_boot ||
	    container_open(arena, root, id, UNLOCKED, &container, &(struct error){}) < 0 ||
	    !string_list_has(&container.record.leases, home->path))
		return;
	auto_close int init = process_open(&container.record.init);
	if (init == -ESRCH)
		remove_tree_at(AT_FDCWD, path_absolute(arena, root, id));
}

/* Locks it. False unless its container is gone. */
static bool take_home(struct arena *arena, const char *root, const char *id,
		      struct named_home *home)
{
	if (!home_find(arena, root, id, true, home) || home->state == HOME_IN_USE)
		return false;
	remove_stale_state(arena, root, id, home);
	return true;
}

bool session_find_waiting(struct arena *arena, const char *root, const char *id,
			  struct waiting_session *waiting)
{
	auto_named_home struct named_home home = NO_NAMED_HOME;
	struct saved_session saved;

	if (!home_find(arena, root, id, false, &home) || home.state != HOME_WAITS)
		return false;
	if (saved_session_read(arena, home.path, &saved, &(struct error){}) < 0)
		saved = (struct saved_session){};
	*waiting = (struct waiting_session){id, saved.created, home.dump != NULL, home.ends_at,
					    saved.blueprint};
	return true;
}

int session_list_waiting(struct arena *arena, const char *root, waiting_list *list,
			 struct error *err)
{
	string_list ids = {};

	*list = (waiting_list){};
	homes_sweep();
	if (home_list_names(arena, root, &ids, err) < 0)
		return err->code;
	for_each(id, ids) {
		struct waiting_session waiting;
		if (!session_find_waiting(arena, root, *id, &waiting))
			continue;
		if (waiting.created)
			*array_push(arena, list) = waiting;
		else
			warning("what is stored of session %s is damaged; `session close` removes it",
				*id);
	}
	return 0;
}

/* The caller's choice, or else the one that wrote the dump, which PATH may not lead to. */
static const char *choose_criu(struct arena *arena, const char *chosen, const char *dump)
{
	return chosen || !dump ? chosen
			       : path_resolve(arena, path_absolute(arena, dump, IMAGE_CRIU_LINK));
}

struct making {
	const struct session_address *address;
	const struct named_home *home;
	pid_t maker;
};

/* For the guard, which has the home's lock by then. */
static void finish_or_undo(void *context)
{
	const struct making *making = context;
	const struct session_address *address = making->address;
	auto_arena struct arena arena = {};
	auto_container struct container found = NO_CONTAINER;
	struct error ignored;
	int result = container_open(&arena, address->root, address->id, UNLOCKED, &found, &ignored);

	if (result == 0 && string_list_has(&found.record.leases, making->home->path))
		home_forget_waiting(&found, making->home);
	else if (result < 0 || found.record.creator.pid == making->maker)
		container_delete(address->root, address->id, true, &ignored);
}

/* The container only borrows the home until it is whole, so no failure or kill can cost the files.
 */
static int make_again(struct arena *arena, struct session_address address,
		      const struct named_home *home, struct error *err)
{
	auto_session struct session session = NO_SESSION;
	struct saved_session saved;

	address.criu = choose_criu(arena, address.criu, home->dump);
	const char *saved_disk = home->dump ? path_absolute(arena, home->dump, DISK_NAME) : "";
	const struct clone_order order = {address, home->dump,
					  .disk = access(saved_disk, F_OK) == 0 ? saved_disk : NULL,
					  .home = home->path, .is_original = true};
	if (saved_session_read(arena, home->path, &saved, err) < 0 ||
	    home_lend(arena, home->path, err) < 0)
		return err->code;
	const struct fd_list kept = {{STDOUT_FILENO, STDERR_FILENO, home->lock}, 3};
	auto_dismiss int guard =
		guard_start(finish_or_undo, &(struct making){&address, home, getpid()}, &kept, err);
	if (guard < 0 || clone_saved(arena, &saved, &order, &session, err) < 0)
		return err->code;
	session.settings.ends_at = home->ends_at;
	session.container.record.created = saved.created;
	if (container_set_timers(&session.container,
				 session_timers(&session.settings, address.criu), err) < 0 ||
	    session_save_blueprint(&session.container, &session.settings, &saved.blueprint.origin,
				   home->path, err) < 0 ||
	    home_take_back(&session.container, home, err) < 0) {
		container_abandon(&session.container);
		return err->code;
	}
	return 0;
}

int session_bring_back(struct arena *arena, const struct session_address *address,
		       struct error *err)
{
	auto_named_home struct named_home home = NO_NAMED_HOME;

	if (!take_home(arena, address->root, address->id, &home))
		return 0;
	if (home.state == HOME_WAITS) {
		if (make_again(arena, *address, &home, err) < 0)
			return fail_within(err, "bring back session %s", address->id);
		if (!home.dump && !home.is_of_this_boot)
			warning("session %s has its files, but not its processes: it was awake when the host went down",
				address->id);
		return 0;
	}
	if (home.state == HOME_IS_EMPTY)
		return home.is_of_this_boot ? 0 : home_remove(arena, &home, err);
	return home_remove(arena, &home, err)
		       ?: fail_saying(err, -ETIME, "the lifetime of session %s is over",
				      address->id);
}

static bool is_of_earlier_boot(const struct container *container)
{
	auto_named_home struct named_home home = NO_NAMED_HOME;

	return container->record.image_link && container_status(container) != STATUS_RUNNING &&
	       home_find(container->arena, container->root, container->id, false, &home) &&
	       home.state != HOME_IN_USE;
}

int session_reopen_after_reboot(const struct session_address *address, enum container_lock lock,
				struct container *container, int opened, struct error *err)
{
	struct arena *arena = container->arena;
	auto_named_home struct named_home home = NO_NAMED_HOME;

	if (opened == -ENOENT ? !home_find(arena, address->root, address->id, false, &home)
			      : opened < 0 || !is_of_earlier_boot(container))
		return opened;
	container_close(container);
	return session_bring_back(arena, address, err)
		       ?: container_open(arena, address->root, address->id, lock, container, err);
}

int session_check_not_waiting(struct arena *arena, const char *root, const char *id,
			      struct error *err)
{
	auto_named_home struct named_home home = NO_NAMED_HOME;

	if (take_home(arena, root, id, &home) && home.state == HOME_WAITS)
		return fail_saying(
			err, -EEXIST,
			"container %s already exists: it is a session from before a reboot", id);
	return 0;
}

int session_check_unused(struct arena *arena, const char *root, const char *id, struct error *err)
{
	return session_check_not_waiting(arena, root, id, err)
		       ?: container_check_unused(arena, root, id, err);
}

/* Returns 1 if a session waited there. */
static int remove_waiting(struct arena *arena, const char *root, const char *id, bool force,
			  struct error *err)
{
	auto_named_home struct named_home home = NO_NAMED_HOME;

	bool is_gone = take_home(arena, root, id, &home);
	if (!is_gone && home.disk && force)
		replace_file_at(AT_FDCWD, arena_printf(arena, "%s/%s/" SESSION_CLOSING, root, id),
				"", 0, 0600);
	if (!is_gone || (home.state == HOME_IS_EMPTY && home.is_of_this_boot))
		return 0;
	if (home.state == HOME_WAITS && !force)
		return fail_saying(err, -EBUSY,
				   "cannot delete container %s that is not stopped: paused", id);
	return home_remove(arena, &home, err) ?: 1;
}

int session_delete(struct arena *arena, const char *root, const char *id, bool force,
		   struct error *err)
{
	int waited = remove_waiting(arena, root, id, force, err);

	/* One that was being brought back when its maker was killed has a container too. */
	if (waited < 0 || container_delete(root, id, force || waited, err) < 0 ||
	    remove_waiting(arena, root, id, true, err) < 0)
		return err->code;
	return 0;
}
