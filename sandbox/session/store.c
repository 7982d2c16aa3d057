/* What a session leaves in its home, so that it can be made again after a reboot. */
#include "base/path.h"
#include "runtime/linux/credentials.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/waiting.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"

void session_add_home(struct arena *arena, struct create_request *create)
{
	const char *home;
	struct error err;

	if (caller_is_host_root() && !home_of(&create->leases) &&
	    home_make(arena, create, &home, &err) < 0)
		warning("session %s will not outlast a reboot: %s", create->id, err.message);
}

int session_save_blueprint(struct container *container, const struct session_settings *settings,
			   const struct origin *origin, const char *home, struct error *err)
{
	struct saved_session saved = {.id = container->id, .created = container->record.created};

	if (!home)
		return 0;
	if (blueprint_take(container, settings, &saved.blueprint, err) < 0)
		return err->code;
	saved.blueprint.session->output = settings->output;
	if (origin)
		saved.blueprint.origin = *origin;
	return saved_session_write(container->arena, home, saved, err);
}

int session_store(struct session *session, const struct origin *origin, struct error *err)
{
	struct container *container = &session->container;

	if (session_settings_write(container, &session->settings, err) < 0 ||
	    session_save_blueprint(container, &session->settings, origin,
				   home_of(&container->record.leases), err) < 0)
		return err->code;
	home_settle(container);
	return 0;
}

int session_store_config(struct container *container, struct error *err)
{
	struct session_settings settings;

	if (!container->record.image_link)
		return 0;
	return session_settings_read(container, &settings, err)
		       ?: session_save_blueprint(container, &settings, NULL,
						 home_of(&container->record.leases), err);
}

int session_save_files(const struct container *container, struct error *err)
{
	struct arena *arena = container->arena;
	const char *home = home_of(&container->record.leases);
	const char *disk = path_absolute(arena, home ?: "", DISK_NAME);
	const char *copy = path_absolute(arena, container->record.hibernation.image, DISK_NAME);
	struct disk_facts facts;

	/* It has the copy already after a wake that failed. */
	if (!home || disk_describe(arena, disk, &facts, err) < 0 || !facts.in_memory ||
	    disk_describe(arena, copy, &facts, err) == 0)
		return 0;
	if (disk_copy(arena, disk, copy, arena_printf(arena, "session %s", container->id), true,
		      err) == 0)
		return 0;
	leases_return(&(string_list){&copy, 1}, &(struct error){});
	return err->code;
}

void session_name_home(struct session *session)
{
	struct container *container = &session->container;
	struct error err;

	if (home_name(container, container->record.timers.ends_at, &err) < 0)
		warning("session %s will not outlast a reboot: %s", container->id, err.message);
}

int session_establish(struct session *session, const char *criu, struct error *err)
{
	if (container_set_timers(&session->container, session_timers(&session->settings, criu),
				 err) < 0) {
		container_abandon(&session->container);
		return err->code;
	}
	session_name_home(session);
	return 0;
}
