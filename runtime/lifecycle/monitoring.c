/* When a container gets its monitor, and what that may do to it. */
#include <sys/param.h>

#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/monitor/monitor.h"
#include "runtime/state/secrets.h"

#define SHORTEST_IDLE_MS 20

static int pause_idle(struct container *container, struct error *err)
{
	return container_pause(container, PAUSE_AS_FITS, container->record.timers.criu, err);
}

/* A shutdown of the host ends the monitor too, which must not cost an image that outlasts it. */
static int kill_watched(struct container *container, int signal, bool all, struct error *err)
{
	if (container->record.image_link && container_is_hibernated(container))
		return hibernation_stop(container, err);
	return container_kill(container, signal, all, err);
}

int container_ensure_monitor(struct container *container, struct error *err)
{
	static const struct monitor_actions actions = {kill_watched, pause_idle, container_destroy};

	/* One that has died has left its socket, so it is not replaced and every notice fails. */
	if (!container->record.monitored || faccessat(container->dir, MONITOR_SOCKET, F_OK, 0) == 0)
		return 0;
	return monitor_start(container, &actions, err);
}

static void note_timers(struct record *record, struct timers timers)
{
	if (timers.idle_pause_ms && record->cgroup.directories.count == 0) {
		urgent_warning("there is no idle pause, as this user has no cgroup to freeze");
		timers.idle_pause_ms = 0;
	}
	if (timers.idle_pause_ms)
		timers.idle_pause_ms = MAX(timers.idle_pause_ms, SHORTEST_IDLE_MS);
	record->timers = timers;
	record->monitored |= timers.idle_pause_ms || timers.ends_at.set;
}

int container_set_timers(struct container *container, struct timers timers, struct error *err)
{
	if (!timers.idle_pause_ms && !timers.ends_at.set)
		return 0;
	note_timers(&container->record, timers);
	return container_write_record(container, err)
		       ?: container_ensure_monitor(container, err)
		       ?: container_notify(container, NOTICE_TIMERS, 0, NULL, err);
}

int container_set_egress(struct container *container, const string_list *hosts,
			 const string_map *header_files, struct error *err)
{
	struct profile changed = *container->profile;
	bool keeps_authority = true;
	change_list changes;

	/* Without them it would lack the file of authorities, or the relay itself. */
	if (!changed.inject_headers.count || !header_files->count)
		return refuse(err, "only a container with injected headers can change its egress");
	for_each(entry, *header_files)
		keeps_authority &= string_map_get(&changed.inject_headers, entry->key) != NULL;
	changed.allow_hosts = *hosts;
	changed.inject_headers = *header_files;
	if (profile_settle_egress(container->arena, &changed, err) < 0 ||
	    container_read_changes(container, &changes, err) < 0 ||
	    (!keeps_authority && secrets_write_identity(container, "", err) < 0))
		return err->code;
	*container->profile = changed;
	return container_write_origins(container, &changes, err)
		       ?: container_notify(container, NOTICE_EGRESS, 0, NULL, err);
}

int container_release(struct container *container, bool gets_timers, struct error *err)
{
	if (gets_timers &&
	    !container_needs_monitor(container->id, container->config, container->profile)) {
		container->record.monitored = true;
		return container_write_record(container, err)
			       ?: container_ensure_monitor(container, err);
	}
	if (!container->record.monitored)
		return 0;
	if (container_notify(container, NOTICE_RELEASE, 0, NULL, err) < 0)
		return err->code;
	if (unlinkat(container->dir, MONITOR_SOCKET, 0) < 0)
		return fail(err, -errno, "remove the monitor's socket");
	return 0;
}

/* The record comes before the move: if the caller is killed after it, nothing runs unwatched. */
int container_adopt(struct container *container, const char *root, const char *id,
		    struct timers timers, struct error *err)
{
	struct record *record = &container->record;
	struct name_files unused;

	if (container_read_config(container, err) < 0)
		return err->code;
	if (container_has_egress(id, container->config, container->profile)) {
		name_files_redirect(container->arena, root, id, container->config,
				    container->profile, &unused);
		if (container_write_config(container, err) < 0)
			return err->code;
	}
	note_timers(record, timers);
	record->monitored |= container->output ||
			     container_needs_monitor(id, container->config, container->profile);
	if (record->monitored && container_write_record(container, err) < 0)
		return err->code;
	return container_move(container, root, id, err);
}
