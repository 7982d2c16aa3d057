#include "runtime/checkpoint/tar/folders.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/checkpoint/tar/tar.h"
#include "runtime/linux/mount/steps.h"
#include "runtime/linux/namespaces.h"

#define TAR_WITHIN_MS 600000

struct folder {
	const struct memory_folders *all;
	const struct oci_mount *mount;
	const char *path;
	bool packs;
	/* The container's, as the init has it. */
	int root;
	/* Its mount, without those in it. */
	int tree;
	int archive;
};

/* Where the config has mounts in it, each as tar names it. */
static string_list mounts_in(const struct folder *folder)
{
	struct arena *arena = folder->all->arena;
	string_list names = {};

	for_each(mount, folder->all->config->mounts) {
		const char *path = path_clean(arena, mount->destination);
		if (mount > folder->mount && path_is_within(path, folder->path))
			*array_push(arena, &names) =
				arena_printf(arena, ".%s", path + strlen(folder->path));
	}
	return names;
}

/* The guest has a /dev of its own, and a root in memory is saved as a disk is. */
static bool is_wanted(const struct folder *folder)
{
	struct arena *arena = folder->all->arena;

	if (mount_is_bind(folder->mount) || !text_is(folder->mount->type, "tmpfs") ||
	    text_is(folder->path, "/dev") || text_is(folder->path, "/"))
		return false;
	for_each(later, folder->all->config->mounts)
		if (later > folder->mount &&
		    path_is_within(folder->path, path_clean(arena, later->destination)))
			return false;
	return true;
}

/* -ENOENT if the root has had no place for it, or nothing can be written there. */
static int clone_folder(const void *context, struct error *err)
{
	const struct folder *folder = context;
	auto_close int top = open_in_root(folder->root, folder->path, O_PATH | O_DIRECTORY);
	struct statvfs about;

	if (top >= 0 && fstatvfs(top, &about) == 0 && about.f_flag & ST_RDONLY)
		return fail(err, -ENOENT, "write in %s", folder->path);
	if (top >= 0 && (!is_mount_point(top, "") || !is_on_file_system(top, TMPFS_MAGIC)))
		return refuse(err, "the mount on %s has been moved", folder->path);
	int tree = top < 0 ? top : mount_clone(top, false);
	return tree < 0 ? fail(err, tree, "take the mount on %s", folder->path) : tree;
}

/* The workload may have deleted some of what the folder starts with. */
static int clear(const struct folder *folder)
{
	const string_list mounts = mounts_in(folder);
	auto_closedir DIR *listing = open_listing(folder->tree, ".");
	int result = listing ? 0 : or_errno(-1);

	for (struct dirent *entry; result == 0 && (entry = next_entry(listing));) {
		const char *name = arena_printf(folder->all->arena, "./%s", entry->d_name);
		bool leads_to_mount = false;
		for_each(mount, mounts)
			leads_to_mount |= path_is_within(*mount, name);
		if (!leads_to_mount)
			result = remove_tree_at(dirfd(listing), entry->d_name);
	}
	return result;
}

static string_list tar_arguments(const struct folder *folder, const char *place)
{
	struct arena *arena = folder->all->arena;
	const string_list mounts = mounts_in(folder);
	string_list words = split_words(
		arena,
		arena_printf(arena, "tar --gzip --numeric-owner --as-in %d --directory %s %s",
			     folder->all->init.pid, place,
			     folder->packs
				     ? "--create --sparse --no-unquote --no-wildcards --anchored"
				     : "--extract"));

	if (!folder->packs)
		return words;
	/* To replace a mount point would undo its mount. */
	for_each(mount, mounts)
		*array_push(arena, &words) = arena_printf(arena, "--exclude=%s", *mount);
	*array_push(arena, &words) = ".";
	return words;
}

static int await_tar(pid_t tar, int log, struct error *err)
{
	auto_close int pidfd = process_open_pid(tar);
	int result = pidfd < 0 ? pidfd : wait_readable(pidfd, clock_now_ms() + TAR_WITHIN_MS);
	char said[256] = "";

	if (result < 0) {
		kill(tar, SIGKILL);
		return fail(err, result, "wait for tar");
	}
	if (process_reap(pidfd) == 0)
		return 0;
	(void)!pread(log, said, sizeof(said) - 1, 0);
	return fail_saying(err, -EIO, "%.*s", (int)strcspn(said, "\n"),
			   *said ? said : "tar failed");
}

/* In a child, as the stage is a mount namespace. */
static int run_tar(const void *context, struct error *err)
{
	const struct folder *folder = context;
	struct arena *arena = folder->all->arena;
	auto_close int log = or_errno(memfd_create("tar", MFD_CLOEXEC));
	struct stage stage = {};
	struct stat about;

	if (log < 0 || fstat(folder->tree, &about) < 0)
		return fail(err, -errno, "prepare for tar");
	const char *place = arena_printf(arena, TAR_TREES "/%ju", (uintmax_t)about.st_dev);
	const string_list words = tar_arguments(folder, place);
	stage_put(arena, &stage, folder->tree, place);
	if (tar_supply(arena, &stage, err) < 0 || stage_enter(&stage, err) < 0)
		return err->code;
	const int streams[] = {folder->packs ? log : folder->archive,
			       folder->packs ? folder->archive : log, log};
	pid_t tar = program_spawn(TAR_FOLDER "/tar", string_list_vector(arena, &words),
				  (char *[]){NULL}, streams, COUNT_OF(streams), 0);
	return tar < 0 ? fail(err, tar, "start tar") : await_tar(tar, log, err);
}

static int move_files(struct folder *folder, int init, struct error *err)
{
	const char *archive =
		arena_printf(folder->all->arena, "%s/folder-%016" PRIx64 ".img", folder->all->image,
			     text_hash(folder->path, strlen(folder->path)));
	auto_close int tree = folder->tree =
		open_in_namespaces(init, CLONE_NEWNS, clone_folder, folder, err);

	if (tree < 0)
		return tree == -ENOENT ? 0 : tree;
	auto_close int file = folder->archive =
		open_at(AT_FDCWD, archive,
			folder->packs ? O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW : O_RDONLY);
	if (file < 0)
		return fail(err, file, "open %s", archive);
	int result = folder->packs ? 0 : clear(folder);
	if (result < 0)
		return fail(err, result, "empty the folder");
	return run_in_namespaces(NEW_NAMESPACE, 0, run_tar, folder, err);
}

static int move_all(const struct memory_folders *all, bool packs, struct error *err)
{
	auto_close int root = process_open_root(all->init.pid, all->root);
	auto_close int init = process_open(&all->init);

	if (init < 0 || root < 0)
		return fail(err, init < 0 ? init : root, "find the container's init");
	for_each(mount, all->config->mounts) {
		struct folder folder = {all, mount, path_clean(all->arena, mount->destination),
					packs, root};
		if (is_wanted(&folder) && move_files(&folder, init, err) < 0)
			return fail_within(err, "%s the files of %s", packs ? "pack" : "unpack",
					   folder.path);
	}
	return 0;
}

int memory_folders_pack(const struct memory_folders *folders, struct error *err)
{
	return move_all(folders, true, err);
}

int memory_folders_unpack(const struct memory_folders *folders, struct error *err)
{
	return move_all(folders, false, err);
}
