#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "sandbox/session/clone.h"

static int copy(struct session *session, const struct blueprint *blueprint,
		const struct session_address *address, struct error *err)
{
	struct container *container = &session->container;
	auto_session struct session clone = NO_SESSION;

	if (container_dump_for_copy(container, address->criu, err) < 0)
		return err->code;
	auto_dismiss int guard = sandbox_guard(address->root, address->id, err);
	const struct clone_order order = {*address, container->record.hibernation.image};
	if (guard < 0 || clone_restore(container->arena, blueprint, &order, &clone, err) < 0)
		return err->code;
	if (container_set_timers(&clone.container, session_timers(&clone.settings, address->criu),
				 err) == 0)
		return 0;
	container_abandon(&clone.container);
	return err->code;
}

int session_fork(struct arena *arena, const struct session_address *original, const char *new_id,
		 struct error *err)
{
	const struct session_address address = {original->root, new_id, original->criu};
	auto_session struct session session = NO_SESSION;
	struct container *container = &session.container;
	struct blueprint blueprint;

	if (session_enter(arena, original, LOCK_EXCLUSIVE, &session, err) < 0 ||
	    tier_require(container_tier(container), TIER_POOLS, err) < 0 ||
	    session_approve_call(&session, original, LOCK_EXCLUSIVE, (struct approval){"fork"},
				 err) < 0)
		return err->code;
	int result = container_check_unused(arena, container->root, new_id, err)
			     ?: blueprint_take(container, &session.settings, &blueprint, err)
			     ?: clone_check_separable(container->config, err)
			     ?: copy(&session, &blueprint, &address, err);

	if (container->record.hibernation.image)
		remove_tree_at(AT_FDCWD, container->record.hibernation.image);
	if (result == 0)
		return 0;
	criu_forget_log(err);
	return fail_within(err, "fork session %s", container->id);
}
