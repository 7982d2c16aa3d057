#include "sandbox/root/mounts.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/program.h"
#include "base/string_set.h"
#include "runtime/tiers/tiers.h"
#include "sandbox/root/owners.h"
#include "sandbox/user.h"
#include "spec/limit.h"

#define SHARED_MEMORY "/dev/shm"
#define PROCESSORS "/sys/devices/system/cpu"

static const char *const writable_folders[] = {
	SANDBOX_WORKSPACE, SANDBOX_HOME, "/tmp", "/var/tmp", "/run", SHARED_MEMORY,
};

static struct oci_mount make_mount(struct arena *arena, const char *destination, const char *type,
				   const char *source, const char *options)
{
	return (struct oci_mount){destination, type, source, split_words(arena, options)};
}

static void add_own(struct arena *arena, struct sandbox_mounts *mounts, struct oci_mount mount,
		    struct mount_point point)
{
	point.path = mount.destination;
	*array_push(arena, &mounts->own) = mount;
	*array_push(arena, &mounts->points) = point;
}

static bool is_reserved(const char *destination)
{
	return text_is(destination, "/") || text_is(destination, "/dev") ||
	       path_is_within(destination, "/proc") || path_is_within(destination, SANDBOX_INIT);
}

static int add_operators_mount(struct arena *arena, const struct create_request *create,
			       const char *text, struct string_set *taken,
			       struct sandbox_mounts *mounts, struct error *err)
{
	char *rest = arena_string(arena, text);
	const char *given = strsep(&rest, ":"), *destination = strsep(&rest, ":");
	bool writable = text_is(rest, "rw");
	struct stat about;

	if (!*given || !destination || *destination != '/' ||
	    (rest && !writable && !text_is(rest, "ro")))
		return refuse(err, "--mount: \"%s\" is not SRC:DST[:rw] with an absolute DST",
			      text);
	destination = path_clean(arena, destination);
	if (is_reserved(destination))
		return refuse(err, "--mount: %s is the sandbox's own%s", destination,
			      destination[1] ? "" : "; use --rootfs");
	if (!string_set_add(taken, destination))
		return refuse(err, "--mount: %s is given twice", destination);
	const char *source = path_resolve(arena, given);
	if (!source || stat(source, &about) < 0)
		return fail(err, -errno, "--mount %s", given);

	struct oci_mount mount = make_mount(arena, destination, "bind", source,
					    writable ? "rbind rprivate rnosuid rnodev"
						     : "rbind rprivate rnosuid rnodev rro");
	mount_map_owner(arena, create, &about, writable, &mount);
	add_own(arena, mounts, mount,
		(struct mount_point){.is_file = !S_ISDIR(about.st_mode), .follows_links = true});
	return 0;
}

static void add_kernels(struct arena *arena, struct sandbox_mounts *mounts, const char *path,
			const char *type, const char *options)
{
	*array_push(arena, &mounts->standard) = make_mount(arena, path, type, type, options);
	*array_push(arena, &mounts->points) = (struct mount_point){path};
}

/* lscpu and numerical libraries read there what the CPUs are. The rest of /sys is the host's. */
static void add_processors(struct arena *arena, struct sandbox_mounts *mounts)
{
	for_each(point, mounts->points)
		if (path_is_within(PROCESSORS, point->path) ||
		    path_is_within(point->path, PROCESSORS))
			return;
	if (access(PROCESSORS, X_OK) < 0)
		return;
	const char *options = "rbind rprivate rro rnosuid rnodev rnoexec";
	add_own(arena, mounts, make_mount(arena, PROCESSORS, "bind", PROCESSORS, options),
		(struct mount_point){});
}

static void add_writable(struct arena *arena, const char *path, const struct oci_user *owner,
			 uint64_t disk, bool copies_up, struct sandbox_mounts *mounts)
{
	bool is_shared = text_is(path, SHARED_MEMORY);

	for_each(point, mounts->points)
		if (text_is(point->path, path))
			return;
	const char *options =
		arena_printf(arena, "nosuid nodev size=%" PRIu64 " mode=%s uid=%u gid=%u%s", disk,
			     strstr(path, "/tmp") || is_shared ? "1777" : "755", owner->uid,
			     owner->gid, copies_up ? " tmpcopyup" : "");
	*array_push(arena, &mounts->standard) =
		make_mount(arena, path, "tmpfs", "tmpfs", "nosuid nodev");
	add_own(arena, mounts, make_mount(arena, path, "tmpfs", SCRATCH_SOURCE, options),
		(struct mount_point){.copies_up = copies_up});
}

/* A root of its own has them all but the one that is memory by its nature. */
static void add_writable_folders(struct arena *arena, const struct sandbox_options *options,
				 const struct create_request *create, uint64_t disk,
				 struct sandbox_mounts *mounts)
{
	const struct profile *profile = create->profile;
	const struct oci_user owner = sandbox_user_of(create->config);

	if (sandbox_has_own_root(options))
		add_writable(arena, SHARED_MEMORY, &owner,
			     limit_tighter(disk, profile->limits.memory / 2), false, mounts);
	else
		for_each_in_array(folder, writable_folders)
			add_writable(arena, *folder, &owner, disk, false, mounts);
	if (options->account && !sandbox_has_own_root(options))
		add_writable(arena, create->config->process->cwd, &owner, disk, false, mounts);
	for_each(path, profile->writable_paths)
		if (!options->image)
			add_writable(arena, path_clean(arena, *path), &owner, disk, true, mounts);
}

int sandbox_mounts_list(struct arena *arena, const struct sandbox_options *options,
			const struct create_request *create, uint64_t disk,
			struct sandbox_mounts *mounts, struct error *err)
{
	const struct tier *tier = tiers[create->profile->isolation];
	const char *folder = create->config->process->cwd;
	auto_string_set struct string_set taken = {};
	const char *init;

	if (companion_find(arena, INIT_NAME, &init, err) < 0)
		return err->code;
	add_own(arena, mounts,
		make_mount(arena, SANDBOX_INIT, "bind", init, "bind ro nosuid nodev exec"),
		(struct mount_point){.is_file = true});
	for_each(text, options->mounts)
		if (add_operators_mount(arena, create, *text, &taken, mounts, err) < 0)
			return err->code;
	if (string_set_has(&taken, folder) && (options->inputs.count || options->output))
		return refuse(err, "--mount replaces %s, so it cannot go with --input or --output",
			      folder);
	if (tier->has_own_kernel)
		add_kernels(arena, mounts, "/sys", "sysfs", "ro nosuid noexec nodev");
	else
		add_processors(arena, mounts);
	add_kernels(arena, mounts, "/proc", "proc", "nosuid noexec nodev");
	add_kernels(arena, mounts, "/dev", "tmpfs", "ro nosuid mode=755 size=64k");
	add_kernels(arena, mounts, "/dev/pts", "devpts",
		    "nosuid noexec newinstance ptmxmode=0666 mode=0620 max=64");
	/* Java and Node size their heaps by what they read here. */
	add_kernels(arena, mounts, "/sys/fs/cgroup", "cgroup", "ro nosuid noexec nodev");
	add_writable_folders(arena, options, create, disk, mounts);
	return 0;
}

/* Notes a mount point and the folders that it lies in. Returns whether the point is new. */
static bool note_place(struct arena *arena, struct string_set *places, const char *path)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));)
		string_set_add(places, arena_copy(arena, path, end - path));
	return string_set_add(places, path);
}

static void insert_at(struct arena *arena, oci_mount_list *mounts, size_t at,
		      struct oci_mount mount)
{
	array_push(arena, mounts);
	memmove(&mounts->items[at + 1], &mounts->items[at],
		(mounts->count - at - 1) * sizeof(mount));
	mounts->items[at] = mount;
}

static void insert_mount(struct arena *arena, struct oci_config *config, struct string_set *places,
			 struct oci_mount mount)
{
	size_t at = 0;

	if (note_place(arena, places, mount.destination)) {
		*array_push(arena, &config->mounts) = mount;
		return;
	}
	while (at < config->mounts.count &&
	       !text_is(config->mounts.items[at].destination, mount.destination))
		at++;
	if (at == config->mounts.count) {
		for (at = 0; at < config->mounts.count; at++)
			if (path_is_within(config->mounts.items[at].destination, mount.destination))
				break;
	} else if (mount_is_bind(&config->mounts.items[at]) && !mount_is_bind(&mount)) {
		/* A writable folder covers what it is to copy. */
		at++;
	} else {
		config->mounts.items[at] = mount;
		return;
	}
	insert_at(arena, &config->mounts, at, mount);
}

void sandbox_mounts_add_own(struct arena *arena, struct oci_config *config, void *context)
{
	const struct sandbox_mounts *mounts = context;
	auto_string_set struct string_set places = {};

	for_each(mount, config->mounts)
		note_place(arena, &places, mount->destination);
	for_each(bind, mounts->binds)
		insert_mount(arena, config, &places,
			     make_mount(arena, bind->key, "bind", bind->value,
					"rbind rprivate rro rnosuid rnodev"));
	for_each(mount, mounts->own)
		insert_mount(arena, config, &places, *mount);
	if (mounts->root)
		insert_at(arena, &config->mounts, 0, *mounts->root);
}
