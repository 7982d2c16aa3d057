#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "sandbox/janitor.h"
#include "sandbox/session/clone.h"

static int copy(struct session *session, const struct blueprint *blueprint,
		const struct session_address *address, struct error *err)
{
	struct container *container = &session->container;
	auto_session struct session clone = NO_SESSION;
	auto_janitor struct janitor janitor = {-1};

	if (container_dump_for_copy(container, address->criu, err) < 0 ||
	    janitor_start(address->root, address->id, &janitor, err) < 0)
		return err->code;
	const struct clone_order order = {*address, container->record.hibernation.image};
	if (clone_restore(container->arena, blueprint, &order, &clone, err) < 0)
		return err->code;
	if (container_set_timers(&clone.container, session_timers(&clone.settings, address->criu),
				 err) == 0)
		return 0;
	container_abandon(&clone.container);
	return err->code;
}

int session_fork(struct session *session, const char *new_id, const char *criu, struct error *err)
{
	struct container *container = &session->container;
	const struct session_address address = {container->root, new_id, criu};
	struct blueprint blueprint;
	int result = container_check_unused(container->arena, container->root, new_id, err)
			     ?: blueprint_take(container, &session->settings, &blueprint, err)
			     ?: clone_check_separable(container->config, err)
			     ?: copy(session, &blueprint, &address, err);

	if (container->record.hibernation.image)
		remove_tree_at(AT_FDCWD, container->record.hibernation.image);
	if (result == 0)
		return 0;
	criu_forget_log(err);
	return fail_within(err, "fork session %s", container->id);
}
