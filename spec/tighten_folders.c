/* The mounts that a profile adds: the writable folders, /proc, /dev and /dev/shm. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "spec/tightener.h"

/* Where Buildah, and so `podman build`, puts the root of a RUN step. Nothing else tells of one. */
#define BUILD_STEP_ROOT "*/buildah[0-9]*/mnt/rootfs"

static void add_mount(struct tightener *t, oci_mount_list *mounts, struct oci_mount mount,
		      const char *options, const char *reason)
{
	mount_add_options(t->arena, &mount, options);
	*array_push(t->arena, mounts) = mount;
	note_change(
		t, arena_printf(t->arena, "mounts[%s]", mount.destination), NOT_SET,
		arena_printf(t->arena, "%s %s", mount.type, spell_list(t->arena, &mount.options)),
		reason);
}

const struct oci_mount *last_mount_on(const struct tightener *t, const char *path)
{
	const struct oci_mount *last = NULL;

	for_each(mount, t->config->mounts)
		if (text_is(mount->destination, path))
			last = mount;
	return last;
}

static bool is_left_to_the_config(struct tightener *t, const struct image_folder *folder)
{
	for_each(mount, t->config->mounts) {
		const char *place = path_clean(t->arena, mount->destination);
		if (path_is_within(folder->path, place) || path_is_within(folder->resolved, place))
			return true;
	}
	return false;
}

static const char *reason_to_leave(const struct image_folder *folder)
{
	if (text_is(folder->resolved, "/"))
		return "it is the root";
	if (path_is_kernels(folder->resolved))
		return "it belongs to the kernel";
	if (folder->state == FOLDER_TOO_LARGE)
		return "the image has over 1 MiB in it, too much to copy at every start";
	return folder->state == FOLDER_UNUSABLE ? "the image has no readable folder there" : NULL;
}

static void add_folder(struct tightener *t, oci_mount_list *mounts,
		       const struct image_folder *folder)
{
	const char *left = reason_to_leave(folder);
	uint64_t size = limit_tighter(t->profile->limits.disk, t->ceilings.disk);
	const char *access = "mode=1777";

	if (is_left_to_the_config(t, folder))
		return;
	if (left) {
		note_change(t, arena_printf(t->arena, "mounts[%s]", folder->path), NOT_SET,
			    "not made writable", left);
		return;
	}
	for_each(earlier, *mounts)
		if (text_is(earlier->destination, folder->resolved))
			return;
	if (folder->is_home && t->process)
		access = arena_printf(t->arena, "uid=%" PRIu32 " gid=%" PRIu32,
				      t->process->user.uid, t->process->user.gid);
	const char *bound = size ? arena_printf(t->arena, " size=%" PRIu64, size) : "";
	add_mount(t, mounts, (struct oci_mount){folder->resolved, "tmpfs", SCRATCH_SOURCE},
		  arena_printf(t->arena, "nosuid nodev tmpcopyup%s %s", bound, access),
		  "a writable folder; they share that size");
}

/* A parent comes before what is in it, and a HOME of /tmp after the /tmp that everyone shares. */
static int compare_folders(const void *one, const void *other)
{
	const struct image_folder *first = one, *second = other;

	return strcmp(first->resolved, second->resolved) ?: first->is_home - second->is_home;
}

static void add_folders(struct tightener *t, oci_mount_list *mounts)
{
	size_t count = t->facts->folders.count, size = sizeof(struct image_folder);
	struct image_folder *sorted = arena_alloc(t->arena, count, size);

	if (count == 0)
		return;
	qsort(memcpy(sorted, t->facts->folders.items, count * size), count, size, compare_folders);
	for (size_t i = 0; i < count; i++)
		add_folder(t, mounts, &sorted[i]);
}

static void add_shared_memory(struct tightener *t, oci_mount_list *mounts)
{
	uint64_t size = limit_tighter(DEFAULT_SHM_BYTES, t->ceilings.disk);

	add_mount(t, mounts, (struct oci_mount){"/dev/shm", "tmpfs", "shm"},
		  arena_printf(t->arena, "nosuid noexec nodev mode=1777 size=%" PRIu64, size),
		  "shared memory is writable and bounded");
}

void add_missing_mounts(struct tightener *t)
{
	const struct oci_mount *dev = last_mount_on(t, "/dev"), *shm = last_mount_on(t, "/dev/shm");
	bool hardened = t->profile->hardened;
	bool lacks_shm = hardened && (!shm || (dev && dev > shm));
	oci_mount_list mounts = {};

	if (!hardened && t->facts->folders.count == 0)
		return;
	add_folders(t, &mounts);
	if (mounts.count > 0 && fnmatch(BUILD_STEP_ROOT, t->config->root.path, 0) == 0)
		note_refusal(
			t, "root.path", "a step of an image build",
			"what it writes to the profile's writable folders would be missing from the image",
			NULL);
	if (hardened && !last_mount_on(t, "/proc"))
		add_mount(t, &mounts, (struct oci_mount){"/proc", "proc", "proc"},
			  "nosuid noexec nodev", "programs need it");
	if (hardened && !dev)
		add_mount(t, &mounts, (struct oci_mount){"/dev", "tmpfs", "tmpfs"},
			  "nosuid mode=755 size=65536k", "the image's own devices stay hidden");
	if (lacks_shm && !dev)
		add_shared_memory(t, &mounts);
	for_each(mount, t->config->mounts) {
		*array_push(t->arena, &mounts) = *mount;
		if (lacks_shm && mount == dev)
			add_shared_memory(t, &mounts);
	}
	t->config->mounts = mounts;
}
