/* What runsc is given: itself, the root, each mount, and the guest's config. */
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/tiers/gvisor/gvisor.h"
#include "runtime/tiers/stage.h"

#define PARTS "gvisor-bin"

/* Beside the file itself, if `path` is a link. */
static int open_beside(struct arena *arena, const char *path, const char *name)
{
	const char *file = path_resolve(arena, path);

	if (!file)
		return or_errno(-1);
	return open_at(AT_FDCWD, path_clean(arena, arena_printf(arena, "%s/../%s", file, name)),
		       O_PATH | O_DIRECTORY);
}

int gvisor_open_files(struct child *child, struct error *err)
{
	const struct gvisor_plan *gvisor = child->plan->for_tier;
	const struct oci_linux *os = &child->plan->config->os;
	auto_close int runsc = open_at(AT_FDCWD, gvisor->runsc, O_PATH);
	int result = stage_take_along(child, runsc);

	if (result < 0)
		return fail(err, result, "open %s", gvisor->runsc);
	/* Newer releases have parts of their own, which they look for beside runsc. */
	auto_close int parts = open_beside(child->arena, gvisor->runsc, PARTS);
	if (parts != -ENOENT && (result = stage_take_along(child, parts)) < 0)
		return fail(err, result, "give runsc its " PARTS);
	if (tier_open_descriptors(child, err) < 0)
		return err->code;
	/* runsc opens it again. */
	if (fchown(child->tier_fds[TIER_FD_LOG], plan_host_id(&os->uid_mappings, 0), -1) < 0)
		return fail(err, -errno, "give gVisor its " TIER_CRASH_LOG);
	return gvisor_parts_take(open, child, err);
}

static int add_mount(struct arena *arena, int stage, int root, const struct mount_step *step,
		     struct oci_config *guest)
{
	const char *type = step->kind == MOUNT_CGROUP ? "cgroup" : step->type;
	struct oci_mount mount = {step->destination, type, type};

	if (gvisor_provides(step)) {
		/* In gVisor, a read-only /dev would keep a program from writing to /dev/null. */
		bool readonly = step->attributes.set & MOUNT_ATTR_RDONLY &&
				!text_is(step->destination, "/dev");
		*array_push(arena, &mount.options) = readonly ? "ro" : "rw";
		for_each(parameter, step->parameters)
			if (step->kind == MOUNT_SCRATCH &&
			    (text_after(*parameter, "size=") || text_after(*parameter, "mode=")))
				*array_push(arena, &mount.options) = *parameter;
		*array_push(arena, &guest->mounts) = mount;
		return 0;
	}
	const char *place = arena_printf(arena, GVISOR_STAGE "/mount-%zu", guest->mounts.count);
	int result =
		stage_show_mount(arena, stage, root, step->destination, path_last(place), &mount);

	mount.source = place;
	if (result == 0)
		*array_push(arena, &guest->mounts) = mount;
	return result == -ENOENT ? 0 : result;
}

int gvisor_stage(struct child *child, int root, struct error *err)
{
	const struct gvisor_plan *gvisor = child->plan->for_tier;
	struct arena *arena = child->arena;
	struct oci_config guest = gvisor->guest;
	const struct fd_list *files = &child->tier_files;

	/* runsc looks its own children up there. */
	auto_close int proc = stage_mount_new(AT_FDCWD, "/proc", "proc", "", err);
	auto_close int stage =
		proc < 0 ? proc : stage_mount_new(AT_FDCWD, GVISOR_STAGE, "tmpfs", "mode=700", err);
	if (stage < 0)
		return stage;
	int result = stage_attach(stage, files->fds[0], path_last(GVISOR_RUNSC))
			     ?: stage_show(stage, root, path_last(GVISOR_ROOT));
	if (result < 0)
		return fail(err, result, "give runsc the root file system");
	if (files->count > 1 && (result = stage_attach(stage, files->fds[1], PARTS)) < 0)
		return fail(err, result, "give runsc its " PARTS);
	/* Or runsc would put a tmpfs on it if it is empty. A later mount may still cover it. */
	const struct mount_step tmp = {.kind = MOUNT_BIND, .destination = "/tmp"};
	if (gvisor_shares_root(child) && (result = add_mount(arena, stage, root, &tmp, &guest)) < 0)
		return fail(err, result, "give runsc the folder /tmp");
	for_each(step, gvisor->mounts)
		if ((result = add_mount(arena, stage, root, step, &guest)) < 0)
			return fail(err, result, "give runsc the mount %s", step->destination);
	if (gvisor_parts_take(stage, child, stage, &guest, err) < 0)
		return err->code;
	/* Tells the init, which is process 1 to runsc, that the guest's program runs. */
	const char *words[] = {"sh", "-c", "kill -s USR1 1"};
	*array_push(arena, &guest.hooks.of[HOOK_POSTSTART]) =
		(struct oci_hook){"/bin/sh", {words, COUNT_OF(words)}};
	result = json_write_file(schema_encode(arena, &oci_config_schema, &guest), stage,
				 "config.json");
	return result < 0 ? fail(err, result, "write the config for runsc") : 0;
}
