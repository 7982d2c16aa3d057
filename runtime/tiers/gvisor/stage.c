/* runsc is given only paths that runcage has mounted, so no link in the image can mislead it. */
#include <sys/mount.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/tiers/gvisor/gvisor.h"

#define PARTS "gvisor-bin"

static int mount_at(const char *type, const char *parameter, const char *path, struct error *err)
{
	const string_list parameters = {&parameter, parameter != NULL};
	const struct file_system system = {type, type, parameters,
					   .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
	auto_close int tree = mount_new(&system, err);

	if (tree < 0)
		return tree;
	auto_close int target = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	int result = target < 0 ? target : mount_attach(tree, target);
	return result < 0 ? fail(err, result, "mount %s for runsc", path) : take_fd(&tree);
}

static int attach(int stage, int tree, const char *path)
{
	struct stat about;

	if (fstat(tree, &about) < 0)
		return or_errno(-1);
	auto_close int target =
		make_in_root(stage, path_last(path), S_ISDIR(about.st_mode) ? S_IFDIR : S_IFREG);
	return target < 0 ? target : mount_attach(tree, target);
}

static int show(int stage, int source, const char *path)
{
	auto_close int tree = mount_clone(source, true);

	return tree < 0 ? tree : attach(stage, tree, path);
}

static int take_along(struct child *child, int source)
{
	int tree = source < 0 ? source : mount_clone(source, true);

	if (tree < 0)
		return tree;
	child->tier_files.fds[child->tier_files.count++] = tree;
	return mount_set_propagation(tree, MS_PRIVATE | MS_REC);
}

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
	int result = take_along(child, runsc);

	if (result < 0)
		return fail(err, result, "open %s", gvisor->runsc);
	/* Newer releases have parts of their own, which they look for beside runsc. */
	auto_close int parts = open_beside(child->arena, gvisor->runsc, PARTS);
	if (parts != -ENOENT && (result = take_along(child, parts)) < 0)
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
	struct statvfs flags;

	if (gvisor_provides(step)) {
		/* In gVisor, a read-only /dev would keep a program from writing to /dev/null. */
		bool readonly = step->attributes.set & MOUNT_ATTR_RDONLY &&
				!text_is(step->destination, "/dev");
		*array_push(arena, &mount.options) = readonly ? "ro" : "rw";
		*array_push(arena, &guest->mounts) = mount;
		return 0;
	}
	auto_close int source = open_in_root(root, step->destination, O_PATH);
	/* A later mount hides it, or the image has no place for a writable folder. */
	if (source == -ENOENT)
		return 0;
	if (source < 0 || fstatvfs(source, &flags) < 0)
		return source < 0 ? source : or_errno(-1);
	mount.type = "bind";
	mount.source = arena_printf(arena, GVISOR_STAGE "/mount-%zu", guest->mounts.count);
	*array_push(arena, &mount.options) = "rbind";
	*array_push(arena, &mount.options) = flags.f_flag & ST_RDONLY ? "ro" : "rw";
	*array_push(arena, &mount.options) = flags.f_flag & ST_NOEXEC ? "noexec" : "exec";
	*array_push(arena, &guest->mounts) = mount;
	return show(stage, source, mount.source);
}

int gvisor_stage(struct child *child, int root, struct error *err)
{
	const struct gvisor_plan *gvisor = child->plan->for_tier;
	struct arena *arena = child->arena;
	struct oci_config guest = gvisor->guest;
	const struct fd_list *files = &child->tier_files;

	/* runsc looks its own children up there. */
	auto_close int proc = mount_at("proc", NULL, "/proc", err);
	auto_close int stage = proc < 0 ? proc : mount_at("tmpfs", "mode=700", GVISOR_STAGE, err);
	if (stage < 0)
		return stage;
	int result = attach(stage, files->fds[0], GVISOR_RUNSC) ?: show(stage, root, GVISOR_ROOT);
	if (result < 0)
		return fail(err, result, "give runsc the root file system");
	if (files->count > 1 && (result = attach(stage, files->fds[1], PARTS)) < 0)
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
