/*
 * Where the images of hibernations and forks lie: always on a disk, or their memory would only have
 * moved. That is the profile's directory, or else the state root, or else /var/lib/runcage. All the
 * images in one such store together are held to the profile's limit, or a quarter of the disk.
 */
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "runtime/lifecycle/checkpoint.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/hibernation/warm_store.h"

#define DEFAULT_DIRECTORY "/var/lib/runcage/hibernated"
#define STORE_IN_ROOT ".hibernated"
/* An operator's directory may hold other things. */
#define STORE_PREFIX "runcage-"
/* In an image's folder: the size that it counts as, which it may not have reached yet. */
#define CLAIM_NAME "claim"
/* Also there: leads to the record's `image_link`, and so back to the image while that is kept. */
#define OWNER_LINK "owner"
#define DISK_SHARE 4
#define LOCK_WITHIN_MS 10000

bool folder_is_in_memory(int fd)
{
	struct statfs status;

	return fstatfs(fd, &status) < 0 || status.f_type == TMPFS_MAGIC ||
	       status.f_type == RAMFS_MAGIC;
}

static void remove_unlinked_images(int directory, const char *boot)
{
	auto_closedir DIR *listing = open_listing(directory, boot);

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		auto_close int image = open_at(dirfd(listing), entry->d_name, O_PATH | O_NOFOLLOW);
		struct stat own, linked;
		if (fstatat(image, OWNER_LINK, &linked, 0) < 0 || fstat(image, &own) < 0 ||
		    !is_same_file(&own, &linked))
			remove_tree_at(dirfd(listing), entry->d_name);
	}
	unlinkat(directory, boot, AT_REMOVEDIR);
}

/* The state of an earlier boot is gone, and nothing else would ever remove its images. */
static void remove_earlier_boots(int directory, const char *prefix, const char *present)
{
	auto_closedir DIR *listing = open_listing(directory, ".");

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		const char *boot = text_after(entry->d_name, prefix);
		if (boot && !text_is(boot, present) && strlen(boot) == strlen(present) &&
		    !boot[strspn(boot, "0123456789abcdef-")])
			remove_unlinked_images(directory, entry->d_name);
	}
}

void image_store_sweep(void)
{
	auto_close int directory = open_at(AT_FDCWD, DEFAULT_DIRECTORY, O_PATH | O_DIRECTORY);
	char boot[BOOT_ID_SIZE];

	if (directory >= 0 && read_boot_id(boot) == 0)
		remove_earlier_boots(directory, "", boot);
}

static int locate_store(struct arena *arena, const char *root, const struct profile *profile,
			const char **store, struct error *err)
{
	auto_close int state = open_at(AT_FDCWD, root, O_PATH | O_DIRECTORY);
	const char *chosen = profile->hibernation_directory;
	const char *path = chosen ?: DEFAULT_DIRECTORY, *prefix = chosen ? STORE_PREFIX : "";
	char boot[BOOT_ID_SIZE];

	if (!chosen && !folder_is_in_memory(state)) {
		*store =
			arena_printf(arena, "%s/" STORE_IN_ROOT, path_resolve(arena, root) ?: root);
		return 0;
	}
	int result = read_boot_id(boot);
	if (result == 0)
		result = make_directories(path, 0700);
	auto_close int directory =
		result < 0 ? result : open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	if (directory < 0)
		return fail(err, directory, "open %s%s", chosen ? "the hibernationDirectory " : "",
			    path);
	if (folder_is_in_memory(directory))
		return fail_saying(
			err, -ENOTSUP,
			"%s is in memory; set the profile's hibernationDirectory to a disk", path);
	remove_earlier_boots(directory, prefix, boot);
	*store = arena_printf(arena, "%s/%s%s", path, prefix, boot);
	return 0;
}

int image_store_open(struct arena *arena, const char *root, const struct profile *profile,
		     const char **store, struct error *err)
{
	struct stat status;

	if (locate_store(arena, root, profile, store, err) < 0)
		return err->code;
	if ((mkdir(*store, 0700) < 0 && errno != EEXIST) || lstat(*store, &status) < 0)
		return fail(err, -errno, "make %s", *store);
	/* CRIU does as root what an image says. */
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 0022)
		return refuse(err, "%s is not a folder that only root can write to", *store);
	return 0;
}

int image_store_locate(const struct container *container, const char **path, struct error *err)
{
	struct arena *arena = container->arena;
	const char *store = NULL;

	if (image_store_open(arena, container->root, container->profile, &store, err) < 0)
		return err->code;
	/* Two state roots can have the same id, and two mount namespaces the same root. */
	const char *unique =
		arena_printf(arena, "%s %s", container->root, container->record.created);
	*path = arena_printf(arena, "%s/%.200s-%016" PRIx64, store, container->id,
			     text_hash(unique, strlen(unique)));
	return 0;
}

/* An image of the first release has no claim. */
uint64_t image_store_claimed(int store, const char *name)
{
	auto_close int image = open_at(store, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
	char text[24];
	uint64_t bytes;

	read_value_at(image, CLAIM_NAME, text, sizeof(text));
	return parse_unsigned(text, INT64_MAX, &bytes) == 0 ? bytes : image_size(image);
}

static int lock_store(int store)
{
	return lock_until(store, LOCK_EX, clock_now_ms() + LOCK_WITHIN_MS);
}

int image_store_claim(const struct container *container, uint64_t bytes, struct error *err)
{
	struct arena *arena = container->arena;
	const char *path = container->record.hibernation.image;
	auto_close int image = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	auto_closedir DIR *store = open_listing(image, "..");
	uint64_t others = 0;
	struct statfs disk;

	if (!store || lock_store(dirfd(store)) < 0 || fstatfs(image, &disk) < 0)
		return fail(err, -errno, "claim room for %s", path);
	for (struct dirent *entry; (entry = next_entry(store));)
		if (!text_is(entry->d_name, path_last(path)))
			others += image_store_claimed(dirfd(store), entry->d_name);

	uint64_t stated = container->profile->hibernation_limit;
	uint64_t limit = stated ? stated : disk.f_blocks * disk.f_frsize / DISK_SHARE;
	uint64_t lacking = bytes <= limit && others + bytes > limit ? others + bytes - limit : 0;
	uint64_t freed = warm_store_sweep(dirfd(store), lacking);
	others -= MIN(others, freed);
	if (bytes > image_size(image) + disk.f_bavail * disk.f_frsize)
		return fail_saying(err, -ENOSPC, "the disk is full: %s needs %" PRIu64 " MiB", path,
				   bytes >> 20);
	if (others + bytes > limit)
		return fail_saying(
			err, -EDQUOT,
			"its image of %" PRIu64 " MiB, with the %" PRIu64
			" MiB of others, would pass the hibernationLimit of %" PRIu64 " %s%s",
			bytes >> 20, others >> 20, limit >> 20 ?: limit,
			limit >> 20 ? "MiB" : "bytes", stated ? "" : ", a quarter of the disk");
	const char *text = arena_printf(arena, "%" PRIu64, bytes);
	int result = replace_file_at(image, CLAIM_NAME, text, strlen(text), 0600);
	return result < 0 ? fail(err, result, "claim room for %s", path) : 0;
}

static const char *folder_of(struct arena *arena, const char *path)
{
	return arena_copy(arena, path, path_last(path) - path);
}

static int sync_files_in(const char *folder)
{
	auto_closedir DIR *listing = open_listing(AT_FDCWD, folder);
	int result = listing ? 0 : or_errno(-1);

	for (struct dirent *entry; result == 0 && (entry = next_entry(listing));)
		if (entry->d_type == DT_REG)
			result = sync_at(dirfd(listing), entry->d_name);
	return result;
}

/* After a power cut, the link is of use only with the leases, and the files around both. */
static int make_link(const struct container *container)
{
	struct arena *arena = container->arena;
	const struct record *record = &container->record;
	const char *path = record->hibernation.image, *top = folder_of(arena, record->image_link);
	auto_close int image = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);

	if (image < 0 ||
	    (symlinkat(record->image_link, image, OWNER_LINK) < 0 && errno != EEXIST) ||
	    (record->hibernation.criu &&
	     symlinkat(record->hibernation.criu, image, IMAGE_CRIU_LINK) < 0 && errno != EEXIST) ||
	    symlink(path, record->image_link) < 0 || fsync(image) < 0)
		return or_errno(-1);
	int result = sync_files_in(top);
	for_each(lease, record->leases) {
		const char *folder = folder_of(arena, *lease);
		if (result == 0 && text_after(folder, top))
			result = sync_files_in(folder);
		result = result ?: sync_at(AT_FDCWD, folder);
	}
	return result;
}

static hibernation_saver *saver;

void hibernation_set_saver(hibernation_saver *function)
{
	saver = function;
}

/* A link that outlasted a wake would bring back old memory beside new files, so both are synced. */
void image_store_update_link(const struct container *container)
{
	const char *link = container->record.image_link;
	struct error err;

	if (!link)
		return;
	int result = unlink(link) < 0 && errno != ENOENT ? or_errno(-1) : 0;
	if (result == 0 && container->record.hibernation.asleep) {
		if (saver && saver(container, &err) < 0) {
			warning("container %s will not outlast a reboot: %s", container->id,
				err.message);
			return;
		}
		result = make_link(container);
	}
	result = result ?: sync_at(AT_FDCWD, folder_of(container->arena, link));
	if (result < 0)
		warning("container %s may not outlast a reboot: write %s: %s", container->id, link,
			strerror(-result));
}

int image_store_hold(const struct container *container)
{
	const struct record *record = &container->record;
	int image = record->image_link
			    ? open_at(AT_FDCWD, record->hibernation.image, O_RDONLY | O_DIRECTORY)
			    : -1;

	if (image >= 0)
		lock_store(image);
	return image;
}
