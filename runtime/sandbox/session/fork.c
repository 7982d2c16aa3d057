#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/sandbox/session/clone.h"

/* In the session's folder, so that one left by a killed fork goes with the session. */
#define IMAGE_NAME "fork-image"

static int copy(struct session *session, const struct blueprint *blueprint,
		const struct clone_order *order, struct error *err)
{
	const struct criu_options options = {order->address.criu, order->image, .file_locks = true,
					     .tcp_close = true, .leave_running = true};
	auto_session struct session clone = NO_SESSION;

	if (container_checkpoint(&session->container, &options, err) < 0 ||
	    clone_restore(session->container.arena, blueprint, order, &clone, err) < 0)
		return err->code;
	if (session_start_minder(&clone, order->address.criu, err) == 0)
		return 0;
	container_abandon(&clone.container);
	return err->code;
}

int session_fork(struct session *session, const char *new_id, const char *criu, struct error *err)
{
	struct container *container = &session->container;
	const struct clone_order order = {
		{container->root, new_id, criu},
		arena_printf(container->arena, "%s/%s/" IMAGE_NAME, container->root, container->id),
	};
	struct blueprint blueprint;
	int result = container_check_unused(container->arena, container->root, new_id, err)
			     ?: blueprint_take(container, &session->settings, &blueprint, err)
			     ?: clone_check_separable(container->config, err)
			     ?: copy(session, &blueprint, &order, err);

	remove_tree_at(container->dir, IMAGE_NAME);
	if (result == 0)
		return 0;
	criu_forget_log(err);
	return fail_within(err, "fork session %s", container->id);
}
