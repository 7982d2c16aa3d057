/* A session that cannot be resumed goes on in a new container, with its files. */
#include "base/file.h"
#include "runtime/lifecycle/own_kernel.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/waiting.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"

/* Without its container, it waits as it would after a reboot, so a kill in between loses nothing.
 */
static int keep_disk(struct container *old, const char *criu, struct error *err)
{
	const struct session_address address = {old->root, old->id, criu};

	return home_let_go(old, err)
		       ?: container_destroy(old, err) ?: session_bring_back(old->arena, &address, err);
}

static int take_over(struct container *old, struct session *fresh, const char *criu,
		     struct error *err)
{
	struct container *container = &fresh->container;

	if (container_destroy(old, err) < 0 ||
	    container_adopt(container, old->root, old->id, session_timers(&fresh->settings, criu),
			    err) < 0)
		return err->code;
	session_name_home(fresh);
	return container_start(container, err);
}

/* An init that has stayed still has the files, whatever has become of the image. */
static int renew_archives(const struct container *old, struct error *err)
{
	const char *image = old->record.hibernation.image;
	auto_close int init = process_open(&old->record.init);

	if (!container_tier(old)->has_own_kernel || init < 0)
		return 0;
	int result = make_directories(image, 0700);
	return result < 0 ? fail(err, result, "make %s", image)
			  : own_kernel_pack_files(old, image, err);
}

/* The files go with the old container, so the new one is made beside it first. */
static int copy_files(struct session *session, const char *criu, struct error *err)
{
	struct container *old = &session->container;
	struct arena *arena = old->arena;
	auto_prepared_sandbox struct prepared_sandbox held = NO_PREPARED_SANDBOX;
	auto_session struct session fresh = NO_SESSION;
	struct blueprint blueprint;

	if (blueprint_take(old, NULL, &blueprint, err) < 0 || renew_archives(old, err) < 0 ||
	    blueprint_renew(arena, &blueprint, old->root, true, &held.root, err) < 0)
		return err->code;
	blueprint.session = &session->settings;
	const struct clone_order order = {{old->root, sandbox_new_id(arena, "salvage")},
					  old->record.hibernation.image,
					  .disk = disk_of(arena, old->config),
					  .is_original = true};
	auto_dismiss int guard = sandbox_guard(old->root, order.address.id, err);
	if (guard < 0 || clone_create(arena, &blueprint, &order, &fresh, err) < 0)
		return err->code;
	if (take_over(old, &fresh, criu, err) == 0)
		return 0;
	container_abandon(&fresh.container);
	return err->code;
}

bool session_can_keep_disk(const struct container *container)
{
	auto_named_home struct named_home home = NO_NAMED_HOME;

	return container->record.image_link &&
	       home_find(container->arena, container->root, container->id, false, &home) &&
	       home.disk && string_list_has(&container->record.leases, home.path);
}

int session_salvage(struct session *session, const char *criu, struct error *err)
{
	return session_can_keep_disk(&session->container)
		       ? keep_disk(&session->container, criu, err)
		       : copy_files(session, criu, err);
}
