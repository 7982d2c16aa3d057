#include "runtime/checkpoint/manifest.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/file.h"

#define UNFINISHED_NAME "unfinished"
#define MAX_PARENTS 1000

static bool is_criu_file(const char *name)
{
	return fnmatch("*.img", name, FNM_PATHNAME) == 0;
}

static bool is_kernels(const char *name)
{
	return text_is(name, IMAGE_KERNEL_STATE) ||
	       fnmatch(IMAGE_KERNEL_STATE "/*.img", name, FNM_PATHNAME) == 0;
}

/* False if the folder cannot be listed. */
static bool list_names(struct arena *arena, int dir, string_list *names)
{
	auto_closedir DIR *kernel = open_listing(dir, IMAGE_KERNEL_STATE);
	auto_closedir DIR *listing = open_listing(dir, ".");

	if (!listing)
		return false;
	for (struct dirent *entry; (entry = next_entry(listing));)
		if (is_criu_file(entry->d_name) && !(kernel && is_kernels(entry->d_name)))
			*array_push(arena, names) = arena_string(arena, entry->d_name);
	for (struct dirent *entry; kernel && (entry = next_entry(kernel));)
		*array_push(arena, names) =
			arena_printf(arena, IMAGE_KERNEL_STATE "/%s", entry->d_name);
	return true;
}

uint64_t image_size(int dir)
{
	auto_arena struct arena arena = {};
	string_list names = {};
	struct stat status;
	uint64_t size = 0;

	list_names(&arena, dir, &names);
	for_each(name, names)
		if (fstatat(dir, *name, &status, 0) == 0)
			size += status.st_size;
	return size;
}

/* A user's own file may end in .img too, so only a folder that a dump has used is cleared. */
int image_clear(int dir, struct error *err)
{
	static const char *const signs[] = {MANIFEST_NAME, UNFINISHED_NAME, "inventory.img"};
	auto_closedir DIR *listing = open_listing(dir, ".");
	bool used = false;

	if (!listing)
		return fail(err, -errno, "list the image's folder");
	for_each_in_array(sign, signs)
		used |= faccessat(dir, *sign, F_OK, 0) == 0;
	if (unlinkat(dir, MANIFEST_NAME, 0) < 0 && errno != ENOENT)
		return fail(err, -errno, "remove the earlier " MANIFEST_NAME);
	for (struct dirent *entry; (entry = next_entry(listing));) {
		const char *name = entry->d_name;
		if (!is_criu_file(name) && !(entry->d_type == DT_LNK && text_is(name, "parent")))
			continue;
		if (!used)
			return refuse(err,
				      "the image's folder holds %s, which is not of a checkpoint",
				      name);
		int result = is_kernels(name) ? remove_tree_at(dir, name)
					      : or_errno(unlinkat(dir, name, 0));
		if (result < 0)
			return fail(err, result, "remove the earlier %s", name);
	}
	auto_close int mark = open_at(dir, UNFINISHED_NAME, O_WRONLY | O_CREAT | O_NOFOLLOW);
	return mark < 0 ? fail(err, mark, "write in the image's folder") : 0;
}

/* Each copy's kernel, whatever its ids, may open its state again through a descriptor. */
static int protect(int dir, const char *name, int fd, const struct stat *status)
{
	if (is_kernels(name))
		return fchmodat(dir, ".", 0700, 0) ?: fchown(fd, 0, 0) ?: fchmod(fd, 0644);
	return status->st_mode & 0077 ? fchmod(fd, 0600) : 0;
}

/* Starts every write before the first is waited for, so that they share the disk's flushes. */
static int list_files(struct arena *arena, int dir, struct manifest *manifest, struct error *err)
{
	string_list names = {};
	struct stat status;

	if (!list_names(arena, dir, &names))
		return fail(err, -errno, "list the image");
	manifest->files.count = 0;
	for_each(name, names) {
		auto_close int fd = open_at(dir, *name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
		if (fd < 0 || fstat(fd, &status) < 0 || protect(dir, *name, fd, &status) < 0)
			return fail(err, -errno, "protect the image's %s", *name);
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
		*array_push(arena, &manifest->files) = (struct image_file){*name, status.st_size};
	}
	return 0;
}

/* Does nothing unless the state of a kernel is a folder. */
static int seal_kernels_folder(int dir, struct error *err)
{
	auto_close int folder =
		open_at(dir, IMAGE_KERNEL_STATE, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

	if (folder >= 0 &&
	    (fchown(folder, 0, 0) < 0 || fchmod(folder, 0755) < 0 || fsync(folder) < 0))
		return fail(err, -errno, "protect the image's " IMAGE_KERNEL_STATE);
	return 0;
}

static int sync_part(int dir, const char *name, struct error *err)
{
	int result = sync_at(dir, name);

	return result < 0 ? fail(err, result, "write the image's %s to disk", name) : 0;
}

int image_seal(struct arena *arena, int dir, struct manifest *manifest, struct error *err)
{
	int result = list_files(arena, dir, manifest, err) ?: seal_kernels_folder(dir, err);

	for_each(file, manifest->files)
		result = result ?: sync_part(dir, file->name, err);
	if (result < 0)
		return result;
	manifest->version = MANIFEST_VERSION;
	result = json_write_file(schema_encode(arena, &manifest_schema, manifest), dir,
				 MANIFEST_NAME);
	if (result < 0)
		return fail(err, result, "write the image's " MANIFEST_NAME);
	unlinkat(dir, UNFINISHED_NAME, 0);
	return sync_part(dir, MANIFEST_NAME, err) ?: sync_part(dir, ".", err) ?: sync_part(dir, "..", err);
}

static int check_file(int dir, const struct image_file *file, struct error *err)
{
	struct stat status;

	if (!is_criu_file(file->name) && !is_kernels(file->name))
		return refuse(err, MANIFEST_NAME " lists %s, which is not CRIU's", file->name);
	if (fstatat(dir, file->name, &status, 0) < 0)
		return errno == ENOENT ? refuse(err, "%s is missing", file->name)
				       : fail(err, -errno, "look at %s", file->name);
	if ((uint64_t)status.st_size != file->size)
		return refuse(err, "%s is %s: it has %jd bytes, and was written with %" PRIu64,
			      file->name,
			      (uint64_t)status.st_size < file->size ? "truncated" : "damaged",
			      (intmax_t)status.st_size, file->size);
	return 0;
}

static int read_one(struct arena *arena, int dir, struct manifest *manifest, struct error *err)
{
	struct json *root;
	int result = json_read_file(arena, dir, MANIFEST_NAME, &root, err);

	if (result == -ENOENT)
		return refuse(err, MANIFEST_NAME
			      " is missing: the dump did not finish, or another runtime made it");
	if (result < 0)
		return result;
	const struct json *version = json_get(root, "version");
	*manifest = (struct manifest){};
	if (version &&
	    schema_decode(arena, MANIFEST_NAME, &schema_u32, version, &manifest->version, err) ==
		    0 &&
	    manifest->version != MANIFEST_VERSION)
		return fail_saying(err, -EPROTONOSUPPORT,
				   "it has the format %u, and this runcage reads format %d",
				   manifest->version, MANIFEST_VERSION);
	result = schema_decode(arena, MANIFEST_NAME, &manifest_schema, root, manifest, err);
	for_each(file, manifest->files)
		result = result ?: check_file(dir, file, err);
	return result;
}

int image_read(struct arena *arena, const char *path, struct manifest *manifest, struct error *err)
{
	auto_close int dir = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	if (dir < 0)
		return fail(err, dir, "open the checkpoint %s", path);
	if (read_one(arena, dir, manifest, err) < 0)
		return fail_within(err, "checkpoint %s", path);
	struct manifest earlier = *manifest;
	for (int depth = 1; earlier.has_parent; depth++) {
		auto_close int child = take_fd(&dir);
		dir = depth > MAX_PARENTS ? -ELOOP : open_at(child, "parent", O_PATH | O_DIRECTORY);
		if (dir < 0)
			return fail(err, dir, "checkpoint %s: open its parent %d", path, depth);
		if (read_one(arena, dir, &earlier, err) < 0)
			return fail_within(err, "checkpoint %s: its parent %d", path, depth);
	}
	return 0;
}

int image_copy(struct arena *arena, const char *from, const char *to, struct error *err)
{
	struct manifest manifest;
	int result = image_read(arena, from, &manifest, err);

	if (result < 0)
		return result;
	result = make_directories(to, 0700);
	auto_close int source = open_at(AT_FDCWD, from, O_PATH | O_DIRECTORY);
	auto_close int target = result < 0 ? result : open_at(AT_FDCWD, to, O_PATH | O_DIRECTORY);
	if (target < 0)
		return fail(err, target, "open the folder %s", to);
	if (image_clear(target, err) < 0)
		return err->code;
	for_each(file, manifest.files) {
		if (strchr(file->name, '/'))
			mkdirat(target, IMAGE_KERNEL_STATE, 0700);
		auto_close int old = open_at(source, file->name, O_RDONLY);
		auto_close int copy = open_at(target, file->name, O_WRONLY | O_CREAT | O_EXCL);
		result = old < 0 ? old : copy < 0 ? copy : copy_content(old, copy);
		if (result < 0)
			return fail(err, result, "copy the image's %s", file->name);
	}
	return image_seal(arena, target, &manifest, err);
}
