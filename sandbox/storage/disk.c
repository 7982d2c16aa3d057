/*
 * Root's disk is an ext4 in a file, or with --storage memory a tmpfs. An ordinary user can mount
 * neither, and so has a plain folder, which nothing bounds.
 */
#include "sandbox/storage/disk.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/mount/steps.h"
#include "runtime/linux/own_ids.h"
#include "sandbox/storage/copy.h"
#include "sandbox/storage/ext4.h"
#include "sandbox/storage/overlay.h"
#include "sandbox/storage/room.h"

#define DISK_VERSION 1
/* It is written last. */
#define DISK_FILE "disk.json"
#define EXT4_NAME "files.ext4"
/* The files of a copy that belongs in memory, until it is attached. */
#define SAVED_NAME "saved"
#define MIN_SIZE (1 << 20)
/* In memory an empty file takes none of the size, so their number has a bound of its own. */
#define BYTES_PER_FILE 2048
#define MIN_FILES 4096

enum disk_kind {
	DISK_EXT4,
	DISK_TMPFS,
	DISK_FOLDER
};

struct disk {
	uint32_t version;
	enum disk_kind kind;
	uint64_t size;
	bool lasts;
	const char *image_id;
	const char *image_name;
};

static const struct schema kind_schema =
	SCHEMA_ENUM(((const char *const[]){"ext4", "tmpfs", "folder", NULL}));

#define FIELD(...) SCHEMA_FIELD(struct disk, __VA_ARGS__)
STRUCT_SCHEMA(disk_schema, struct disk) = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(kind, "kind", kind_schema, SCHEMA_REQUIRED),
	FIELD(size, "size", schema_u64),
	FIELD(lasts, "lasts", schema_bool),
	FIELD(image_id, "image", schema_string),
	FIELD(image_name, "imageName", schema_string),
	{},
};

const char *disk_of(struct arena *arena, const struct oci_config *config)
{
	const char *root = config->root.path, *name = path_last(root);

	return text_is(name, ROOT_NAME) ? arena_copy(arena, root, name - root - 1) : NULL;
}

const char *disk_changes(struct arena *arena, const char *path)
{
	return path_absolute(arena, path, SPACE_NAME "/" UPPER_NAME);
}

void disk_list_mounts(struct arena *arena, const char *path, string_list *leases)
{
	const char *root = path_absolute(arena, path, ROOT_NAME);

	if (!caller_is_host_root() || string_list_has(leases, root))
		return;
	*array_push(arena, leases) = path_absolute(arena, path, SPACE_NAME);
	*array_push(arena, leases) = root;
}

static int read_disk(struct arena *arena, const char *path, struct disk *disk, struct error *err)
{
	*disk = (struct disk){};
	if (schema_read_file(arena, AT_FDCWD, path_absolute(arena, path, DISK_FILE), &disk_schema,
			     disk, err) < 0)
		return err->code;
	if (disk->version != DISK_VERSION)
		return refuse(err, "another version of runcage made the disk %s", path);
	return 0;
}

static int sync_file_system(const char *path)
{
	auto_close int fd = open_at(AT_FDCWD, path, O_RDONLY);

	return fd < 0 ? fd : or_errno(syncfs(fd));
}

static int write_disk(struct arena *arena, const char *path, const struct disk *disk, bool syncs,
		      struct error *err)
{
	auto_close int folder = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	int result = json_write_file(schema_encode(arena, &disk_schema, disk), folder, DISK_FILE);

	if (result == 0 && syncs)
		result = sync_at(folder, DISK_FILE) ?: sync_at(folder, ".");
	return result < 0 ? fail(err, result, "store the disk %s", path) : 0;
}

int disk_describe(struct arena *arena, const char *path, struct disk_facts *facts,
		  struct error *err)
{
	struct disk disk;

	if (read_disk(arena, path, &disk, err) < 0)
		return err->code;
	*facts = (struct disk_facts){
		disk.image_name, disk.kind == DISK_TMPFS,
		disk.kind == DISK_EXT4
			? ext4_is_mounted(path_absolute(arena, path, EXT4_NAME))
			: is_mount_point(AT_FDCWD, path_absolute(arena, path, SPACE_NAME))};
	return 0;
}

static int make_folder(struct arena *arena, const char *path, const struct image *image,
		       const char *who, struct error *err)
{
	if (mkdir(path, 0700) < 0)
		return fail(err, -errno, "make %s", path);
	return image->id ? image_lease(arena, image, path, who, err) : 0;
}

static int fit_to_host(const char *path, uint64_t *size, struct error *err)
{
	struct statvfs host;

	if (statvfs(path, &host) < 0)
		return fail(err, -errno, "look at %s", path);
	uint64_t left = host.f_bavail * host.f_frsize;
	if (left < 2ULL * HOSTS_RESERVE)
		return fail_saying(err, -ENOSPC,
				   "the disk is full: %s has only %" PRIu64 " MiB left", path,
				   left >> 20);
	uint64_t whole = host.f_blocks * host.f_frsize;
	*size = MAX(MIN(*size ? *size : whole, whole), MIN_SIZE);
	return 0;
}

int disk_make(struct arena *arena, const char *path, const struct disk_order *order,
	      struct error *err)
{
	struct disk disk = {DISK_VERSION, DISK_EXT4,	    order->size,
			    order->lasts, order->image->id, order->image->name};

	if (order->in_memory || !caller_is_host_root())
		disk.kind = order->in_memory ? DISK_TMPFS : DISK_FOLDER;
	if (make_folder(arena, path, order->image, order->who, err) < 0)
		return err->code;
	if (disk.kind == DISK_EXT4 && (fit_to_host(path, &disk.size, err) < 0 ||
				       ext4_make(arena, path_absolute(arena, path, EXT4_NAME),
						 disk.size, disk.lasts, err) < 0))
		return err->code;
	return write_disk(arena, path, &disk, disk.lasts, err);
}

static int open_tmpfs(struct arena *arena, uint64_t size, struct error *err)
{
	const char *options = arena_printf(arena, "mode=700 size=%" PRIu64 " nr_inodes=%" PRIu64,
					   size, size ? size / BYTES_PER_FILE + MIN_FILES : 0);
	const struct file_system tmpfs = {"tmpfs", OWN_ROOT_SOURCE, split_words(arena, options),
					  .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};

	return mount_new(&tmpfs, err);
}

static int mount_space(struct arena *arena, const char *path, const struct disk *disk,
		       struct error *err)
{
	const char *place = path_absolute(arena, path, SPACE_NAME);
	const char *saved = path_absolute(arena, path, SAVED_NAME);
	auto_close int target = open_at(AT_FDCWD, place, O_PATH | O_DIRECTORY | O_NOFOLLOW);
	auto_close int tree = disk->kind == DISK_TMPFS
				      ? open_tmpfs(arena, disk->size, err)
				      : ext4_mount(arena, path_absolute(arena, path, EXT4_NAME),
						   disk->lasts, err);

	if (tree < 0)
		return tree;
	bool is_new = faccessat(tree, UPPER_NAME, F_OK, 0) < 0;
	int result = target < 0 ? target : mount_attach(tree, target);
	if (result == 0 && access(saved, F_OK) == 0) {
		if (copy_whole(arena, saved, disk_changes(arena, path), err) < 0)
			return err->code;
		result = remove_tree_at(AT_FDCWD, saved);
	}
	result = result ?: overlay_make_folders(tree);
	if (result == 0 && is_new && disk->kind == DISK_EXT4)
		result = room_set_size(tree, disk->size);
	return result < 0 ? fail(err, result, "mount %s", place) : 0;
}

bool disk_follow_host(const char *path)
{
	auto_close int folder = open_at(AT_FDCWD, path, O_PATH);
	auto_close int file = open_at(folder, EXT4_NAME, O_PATH);
	auto_close int top = open_at(folder, SPACE_NAME, O_PATH);

	return file >= 0 && is_mount_point(top, "") && room_follow_host(top, file);
}

static int attach_in_config(struct arena *arena, const char *path, const struct image *image,
			    struct oci_config *config, struct error *err)
{
	auto_close int space = open_at(AT_FDCWD, path_absolute(arena, path, SPACE_NAME), O_PATH);
	int result = space < 0 ? space : overlay_make_folders(space);
	oci_mount_list mounts = {};

	if (result < 0)
		return fail(err, result, "make the folders of %s", path);
	if (overlay_describe(arena, path, image, array_push(arena, &mounts), err) < 0)
		return err->code;
	for_each(mount, config->mounts)
		if (mount != config_root_mount(config))
			*array_push(arena, &mounts) = *mount;
	config->mounts = mounts;
	return 0;
}

int disk_attach(struct arena *arena, const char *path, struct create_request *create,
		struct error *err)
{
	const char *root = path_absolute(arena, path, ROOT_NAME);
	const char *space = path_absolute(arena, path, SPACE_NAME);
	auto_image struct image image = NO_IMAGE;
	struct disk disk;

	if (read_disk(arena, path, &disk, err) < 0 ||
	    (disk.image_id && image_open_by_id(arena, disk.image_id, &image, err) < 0))
		return err->code;
	int result = make_directories(space, 0700) ?: make_directories(root, 0700);
	if (result < 0)
		return fail(err, result, "make the folders of %s", path);
	create->has_own_root = true;
	create->bundle = create->config->root.path = root;
	if (disk.kind == DISK_FOLDER)
		return attach_in_config(arena, path, &image, create->config, err);
	disk_list_mounts(arena, path, &create->leases);
	/* An earlier container's, with that one's ids. */
	umount2(root, MNT_DETACH | UMOUNT_NOFOLLOW);
	if (!is_mount_point(AT_FDCWD, space) && mount_space(arena, path, &disk, err) < 0)
		return err->code;
	disk_follow_host(path);
	return overlay_mount(arena, path, &image, &create->config->os, disk.kind == DISK_EXT4, err);
}

struct entering {
	const struct oci_config *config;
	int user_namespace;
	namespace_function *function;
	const void *context;
};

static int enter(const void *context, struct error *err)
{
	const struct entering *entering = context;
	const struct oci_config *config = entering->config;
	const struct oci_mount *own = config_root_mount(config);
	auto_close int root = open_at(AT_FDCWD, config->root.path, O_PATH | O_DIRECTORY);

	if (entering->user_namespace >= 0 && setns(entering->user_namespace, CLONE_NEWUSER) < 0)
		return fail(err, -errno, "enter a user namespace");
	if (credentials_become_namespace_root(&config->process->user, err) < 0)
		return err->code;
	if (own) {
		close_fd(&root);
		if (unshare(CLONE_NEWNS) < 0)
			return fail(err, -errno, "make a mount namespace");
		root = mount_new(&(struct file_system){own->type, own->source, own->options}, err);
		if (root < 0)
			return fail_within(err, "mount the sandbox's root");
	}
	if (fchdir(root) < 0)
		return fail(err, -errno, "enter %s", config->root.path);
	return entering->function(entering->context, err);
}

int disk_enter(const struct oci_config *config, namespace_function *function, const void *context,
	       struct error *err)
{
	const struct oci_linux *os = &config->os;
	auto_close int user_namespace = -1;

	if (os->uid_mappings.count && (user_namespace = id_maps_make_namespace(
					       &os->uid_mappings, &os->gid_mappings, err)) < 0)
		return err->code;
	return run_in_namespaces(NEW_NAMESPACE, 0, enter,
				 &(struct entering){config, user_namespace, function, context},
				 err);
}

static int copy_tree(const void *context, struct error *err)
{
	const struct string_pair *paths = context;
	auto_arena struct arena arena = {};

	return copy_whole(&arena, paths->key, paths->value, err);
}

/* Some of the files belong to the user's other ids, or are closed even to their owner. */
static int copy_users_folder(struct arena *arena, const char *from, const char *to,
			     struct error *err)
{
	const struct string_pair paths = {disk_changes(arena, from), disk_changes(arena, to)};

	if (mkdir(path_absolute(arena, to, SPACE_NAME), 0700) < 0)
		return fail(err, -errno, "make the folders of %s", to);
	return run_with_all_own_ids(copy_tree, &paths, err);
}

static int copy_files(struct arena *arena, const struct disk *disk, const char *from,
		      const char *to, struct error *err)
{
	const char *space = path_absolute(arena, from, SPACE_NAME);
	bool is_mounted = is_mount_point(AT_FDCWD, space);

	if (disk->kind == DISK_EXT4)
		return ext4_copy(arena, path_absolute(arena, from, EXT4_NAME),
				 is_mounted ? space : NULL, path_absolute(arena, to, EXT4_NAME),
				 err);
	if (disk->kind == DISK_FOLDER)
		return copy_users_folder(arena, from, to, err);
	return copy_whole(arena,
			  is_mounted ? disk_changes(arena, from)
				     : path_absolute(arena, from, SAVED_NAME),
			  path_absolute(arena, to, SAVED_NAME), err);
}

int disk_copy(struct arena *arena, const char *from, const char *to, const char *who, bool lasts,
	      struct error *err)
{
	auto_image struct image image = NO_IMAGE;
	struct disk disk;

	if (read_disk(arena, from, &disk, err) < 0 ||
	    (disk.image_id && image_open_by_id(arena, disk.image_id, &image, err) < 0) ||
	    make_folder(arena, to, &image, who, err) < 0)
		return err->code;
	if (copy_files(arena, &disk, from, to, err) < 0)
		return fail_within(err, "copy its disk");
	/* A tree is not synced file by file, but with all of the file system that it is on. */
	int result = !lasts ? 0
		     : disk.kind == DISK_EXT4
			     ? sync_at(AT_FDCWD, path_absolute(arena, to, EXT4_NAME))
			     : sync_file_system(to);
	if (result < 0)
		return fail(err, result, "store the disk %s", to);
	return write_disk(arena, to, &disk, lasts, err);
}
