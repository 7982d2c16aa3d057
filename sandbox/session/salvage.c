/*
 * CRIU keeps each tmpfs as an archive, which it has had tar make and would have had tar unpack. The
 * one of the writable space has a folder for each mount, named by its place in the plan.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/program.h"
#include "runtime/monitor/supervisor.h"
#include "sandbox/janitor.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/host_name.h"

#define UNPACK_WITHIN_MS 600000

/* The new container has run nothing yet, so its folders are empty and stay still. */
static int unpack(const struct container *fresh, const struct plan *plan, const char *archive,
		  struct error *err)
{
	struct arena *arena = fresh->arena;

	for_each(step, plan->filesystem.mounts) {
		if (step->kind != MOUNT_SCRATCH)
			continue;
		auto_close int folder =
			workspace_open(fresh->record.init.pid, step->destination, err);
		if (folder < 0)
			return folder;
		const char *words[] = {
			"tar",
			"--extract",
			"--gzip",
			"--numeric-owner",
			"--strip-components=2",
			"--force-local",
			"--file",
			archive,
			arena_printf(arena, "./%td", step - plan->filesystem.mounts.items),
		};
		const struct program tar = {
			.path = program_find(arena, "tar") ?: "/bin/tar",
			.args = {words, COUNT_OF(words)},
			.directory = arena_printf(arena, "/proc/%d/fd/%d", getpid(), folder),
			.deadline = clock_now_ms() + UNPACK_WITHIN_MS,
		};
		if (program_run(&tar, err) < 0)
			return err->code;
	}
	return 0;
}

/* Nothing but its content tells which archive is the one. */
static int bring_files(const struct container *fresh, const struct plan *plan, const char *image,
		       struct error *err)
{
	auto_closedir DIR *listing = open_listing(AT_FDCWD, image);
	int result = fail_saying(err, -ENOENT, "%s has no archive of them", image);

	for (struct dirent *entry; result < 0 && listing && (entry = next_entry(listing));)
		if (text_after(entry->d_name, "tmpfs-dev-"))
			result = unpack(fresh, plan,
					arena_printf(fresh->arena, "%s/%s", image, entry->d_name),
					err);
	return result;
}

static int take_over(struct session *old, struct session *fresh, const struct plan *plan,
		     struct error *err)
{
	struct container *container = &fresh->container;
	auto_janitor struct janitor janitor = {-1};

	if (janitor_start(container->root, container->id, &janitor, err) < 0 ||
	    bring_files(container, plan, old->container.record.hibernation.image, err) < 0 ||
	    session_settings_write(container, &fresh->settings, err) < 0)
		return err->code;
	session_learn_host_name(container);
	return container_destroy(&old->container, err)
		       ?: clone_adopt(container, old->container.root, old->container.id, err)
		       ?: supervisor_start(container, err) ?: container_start(container, err);
}

int session_salvage(struct session *session, const char *criu, struct error *err)
{
	struct arena *arena = session->container.arena;
	auto_session struct session fresh = {NO_CONTAINER, session->settings};
	struct prepared_container prepared;
	struct blueprint blueprint;

	if (blueprint_take(&session->container, NULL, &blueprint, err) < 0)
		return err->code;
	const struct create_request request = clone_request(
		arena, &blueprint, session->container.root, clone_name(arena, "salvage"));
	if (container_prepare(arena, &request, &prepared, err) < 0)
		return err->code;
	prepared.changes = blueprint.changes;
	if (create_without_streams(arena, &prepared, &fresh.container, err) < 0)
		return err->code;
	if (take_over(session, &fresh, &prepared.plan, err) == 0)
		return session_start_minder(&fresh, criu, err);
	container_abandon(&fresh.container);
	return err->code;
}
