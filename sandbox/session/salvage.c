/* A session that cannot be resumed goes on in a new container, with its files. */
#include "base/program.h"
#include "sandbox/session/clone.h"

static int take_over(struct session *old, struct session *fresh, const struct plan *plan,
		     const char *criu, struct error *err)
{
	struct container *container = &fresh->container;
	auto_dismiss int guard = sandbox_guard(container->root, container->id, err);

	if (guard < 0 ||
	    salvage_files(container, plan, old->container.record.hibernation.image, err) < 0 ||
	    session_settings_write(container, &fresh->settings, err) < 0)
		return err->code;
	session_learn_host_name(container);
	return container_destroy(&old->container, err)
		       ?: container_adopt(container, old->container.root, old->container.id, session_timers(&fresh->settings, criu), err)
		       ?: container_start(container, err);
}

int session_salvage(struct session *session, const char *criu, struct error *err)
{
	struct arena *arena = session->container.arena;
	auto_session struct session fresh = {NO_CONTAINER, session->settings};
	struct prepared_container prepared;
	struct blueprint blueprint;

	if (blueprint_take(&session->container, NULL, &blueprint, err) < 0)
		return err->code;
	/* With this build's guest, whichever the session had. */
	blueprint.has_door = true;
	for_each(mount, blueprint.config->mounts)
		if (text_is(mount->destination, SANDBOX_INIT) &&
		    companion_find(arena, INIT_NAME, &mount->source, err) < 0)
			return err->code;
	const struct create_request request = clone_request(
		arena, &blueprint, session->container.root, sandbox_new_id(arena, "salvage"));
	if (container_prepare(arena, &request, &prepared, err) < 0)
		return err->code;
	prepared.changes = blueprint.changes;
	if (sandbox_create(arena, &prepared, (struct launch_io){}, &fresh.container, NULL, err) < 0)
		return err->code;
	if (take_over(session, &fresh, &prepared.plan, criu, err) == 0)
		return 0;
	container_abandon(&fresh.container);
	return err->code;
}
