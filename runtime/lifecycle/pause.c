#include <unistd.h>

#include "base/clock.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/state/counters.h"
#include "runtime/state/history.h"

bool container_is_hibernated(const struct container *container)
{
	return container->record.hibernation.asleep;
}

bool container_dozes(const struct container *container)
{
	return container_is_hibernated(container) && container->record.hibernation.dozes;
}

static int freeze(struct container *container, struct error *err)
{
	if (container->record.cgroup.directories.count == 0)
		return refuse(
			err, "it has no cgroup to freeze; an ordinary user needs one from systemd");
	return cgroup_freeze(&container->record.cgroup, true, err);
}

static int hibernate(struct container *container, const char *criu, struct error *err)
{
	int result = hibernation_enter(container, criu, err);

	count_hibernation(container, container_is_hibernated(container));
	return result;
}

static int pause_running(struct container *container, enum pause_way way, const char *criu,
			 struct error *err)
{
	const struct tier *tier = container_tier(container);
	struct error reason;

	/* Its listeners end with that kernel, so no connection would wake it. */
	if (way == PAUSE_BY_DOZING && tier->has_own_kernel)
		return tier_refuse(tier, "idle pods", err);
	container->record.hibernation.dozes = way == PAUSE_BY_DOZING;
	if (way == PAUSE_BY_HIBERNATING || way == PAUSE_BY_DOZING)
		return hibernate(container, criu, err);
	/* A foreign monitor would take the dump for an exit, unless the init stays. */
	if (way == PAUSE_BY_FREEZING ||
	    (container->record.foreign_monitor && !tier->has_own_kernel))
		return freeze(container, err);
	if (container_read_config(container, err) < 0)
		return err->code;
	if (container->profile->pause == PAUSE_FREEZE)
		return freeze(container, err);
	/* First, so that one that CRIU cannot dump is not interrupted a second time. */
	if (!tier->has_own_kernel && freeze(container, err) < 0)
		return err->code;
	if (hibernate(container, criu, &reason) == 0 || container_is_hibernated(container))
		return 0;
	/* What SIGKILL has reached may take a moment more to end. */
	if (container_status(container) == STATUS_STOPPED ||
	    faccessat(container->dir, KILLED_MARK, F_OK, 0) == 0)
		return fail_saying(err, -ESRCH, "it ended meanwhile: %s", reason.message);
	if (freeze(container, err) < 0)
		return err->code;
	warning("container %s is frozen, not hibernated: %s", container->id, reason.message);
	return 0;
}

int container_pause(struct container *container, enum pause_way way, const char *criu,
		    struct error *err)
{
	enum container_status status = container_status(container);
	/* What was frozen for want of CRIU, or at first, can still hibernate. */
	bool deepens = status == STATUS_PAUSED && way == PAUSE_BY_HIBERNATING &&
		       !container_is_hibernated(container);
	struct error unheard;

	if (status == STATUS_PAUSED && way != PAUSE_BY_DOZING && container_dozes(container)) {
		container->record.hibernation.dozes = false;
		return container_write_record(container, err);
	}
	if (status != STATUS_RUNNING && !deepens)
		return refuse(err, "container not running: %s is %s", container->id,
			      container_status_name(status));
	container_knock(container);
	if (pause_running(container, way, criu, err) < 0)
		return fail_within(err, "pause %s", container->id);
	if (container_notify(container, NOTICE_PAUSED, 0,
			     container_is_hibernated(container) ? "hibernated" : "frozen",
			     &unheard) < 0)
		warning("%s", unheard.message);
	return 0;
}

static int thaw(struct container *container, struct error *err)
{
	return container_ensure_monitor(container, err)
		       ?: container_notify(container, NOTICE_RESUME, 0, NULL, err)
		       ?: cgroup_freeze(&container->record.cgroup, false, err);
}

static int wake(struct container *container, const char *criu, struct error *err)
{
	int64_t start = clock_now_ms();
	int result = hibernation_leave(container, criu, err);

	count_wake(container, !container_is_hibernated(container), clock_now_ms() - start);
	if (result == 0) {
		container_note_failed_wake(container, NULL);
	} else if (result == RESTORE_HOPELESS) {
		struct error reason = *err;
		criu_forget_log(&reason);
		container_note_failed_wake(container, reason.message);
	}
	return result;
}

int container_resume(struct container *container, const char *criu, struct error *err)
{
	enum container_status status = container_status(container);

	if (status != STATUS_PAUSED)
		return refuse(err, "container not paused: %s is %s", container->id,
			      container_status_name(status));
	int result = container_is_hibernated(container) ? wake(container, criu, err)
							: thaw(container, err);
	return result < 0 ? fail_within(err, "resume %s", container->id) : 0;
}
