/* Tells what a path on the host is or holds, for a root file system or the source of a bind. */
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/host_survey.h"

#define MAX_TABLE_BYTES (64 << 20)
#define USUAL_STATE_ROOT "/run/runcage"
/* Hibernated memory, and the images, disks and snapshots of sandboxes. */
#define STORE "/var/lib/runcage"

/* Whoever can talk to one of these can start anything on the host. */
static const char *const usual_sockets[] = {
	"/run/buildkit/buildkitd.sock",
	"/run/containerd/containerd.sock",
	"/run/containerd/containerd.sock.ttrpc",
	"/run/cri-dockerd.sock",
	"/run/crio/crio.sock",
	"/run/dbus/system_bus_socket",
	"/run/docker.sock",
	"/run/podman/podman.sock",
};

/* These have names too plain to be known by elsewhere. */
static const char *const usual_control_paths[] = {
	"/run/containerd/s",
	"/run/systemd/private",
	"/var/lib/incus/unix.socket",
	"/var/lib/lxd/unix.socket",
};

static const struct {
	const char *name;
	unsigned long magic;
	enum host_path_kind kind;
} kernel_file_systems[] = {
	{"binfmt_misc", BINFMTFS_MAGIC, HOST_PATH_KERNEL},
	{"bpf", BPF_FS_MAGIC, HOST_PATH_KERNEL},
	{"cgroup", CGROUP_SUPER_MAGIC, HOST_PATH_KERNEL},
	{"cgroup2", CGROUP2_SUPER_MAGIC, HOST_PATH_KERNEL},
	{"configfs", 0x62656570, HOST_PATH_KERNEL},
	{"debugfs", DEBUGFS_MAGIC, HOST_PATH_KERNEL},
	{"efivarfs", EFIVARFS_MAGIC, HOST_PATH_KERNEL},
	{"nsfs", NSFS_MAGIC, HOST_PATH_KERNEL},
	{"proc", PROC_SUPER_MAGIC, HOST_PATH_KERNEL},
	{"securityfs", SECURITYFS_MAGIC, HOST_PATH_KERNEL},
	{"selinuxfs", SELINUX_MAGIC, HOST_PATH_KERNEL},
	{"sysfs", SYSFS_MAGIC, HOST_PATH_KERNEL},
	{"tracefs", TRACEFS_MAGIC, HOST_PATH_KERNEL},
	{"devpts", DEVPTS_SUPER_MAGIC, HOST_PATH_DEV},
	{"mqueue", 0x19800202, HOST_PATH_DEV},
	/* Its magic number is that of any tmpfs. */
	{"devtmpfs", 0, HOST_PATH_DEV},
};

bool device_number_of(const struct stat *status, struct device_number *number)
{
	*number = (struct device_number){S_ISBLK(status->st_mode) ? 'b' : 'c',
					 major(status->st_rdev), minor(status->st_rdev)};
	return S_ISBLK(status->st_mode) || S_ISCHR(status->st_mode);
}

/* Most paths have no link in them, and then one call does the work of realpath()'s many. */
static int open_resolved(struct arena *arena, const char *path, const char **resolved)
{
	int fd = path[0] == '/' ? open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS)
				: -ELOOP;

	if (fd != -ELOOP) {
		*resolved = path_clean(arena, path);
		return fd;
	}
	const char *real = path_resolve(arena, path);
	if (!real)
		return or_errno(-1);
	*resolved = real;
	return open_resolving(AT_FDCWD, real, O_PATH, RESOLVE_NO_SYMLINKS);
}

/* Where a path is, or would be if it were made. */
static const char *resolve_what_exists(struct arena *arena, const char *path)
{
	const char *resolved = path, *name = path_last(path);
	auto_close int fd = open_resolved(arena, path, &resolved);

	if (fd >= 0 || resolved != path)
		return resolved;
	const char *parent = name > path ? arena_copy(arena, path, name - path - 1) : ".";
	if (text_is(parent, path))
		return path;
	return path_clean(
		arena,
		path_absolute(arena, resolve_what_exists(arena, *parent ? parent : "/"), name));
}

static bool holds_any(const char *folder, const char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (path_is_within(paths[i], folder))
			return true;
	return false;
}

static const string_list *state_roots(struct path_survey *survey)
{
	if (survey->state_roots.count == 0) {
		*array_push(survey->arena, &survey->state_roots) = USUAL_STATE_ROOT;
		if (survey->state_root)
			*array_push(survey->arena, &survey->state_roots) =
				resolve_what_exists(survey->arena, survey->state_root);
	}
	return &survey->state_roots;
}

/* All that the path and its own file show. */
static enum host_path_kind judge_file(struct path_survey *survey, int fd, const struct stat *status,
				      struct host_path *path)
{
	const char *resolved = path->resolved;
	struct statfs file_system;

	if (!survey->host_root.st_ino && stat("/", &survey->host_root) < 0)
		return HOST_PATH_NOT_FOUND;
	if (is_same_file(status, &survey->host_root))
		return HOST_PATH_ROOT;
	if (device_number_of(status, &path->device))
		return HOST_PATH_DEVICE;
	if (path_is_kernels(resolved) && !path_is_within(resolved, "/dev"))
		return HOST_PATH_KERNEL;
	if (fstatfs(fd, &file_system) < 0)
		return HOST_PATH_NOT_FOUND;
	for_each_in_array(known, kernel_file_systems)
		if (known->magic && known->magic == (unsigned long)file_system.f_type)
			return known->kind;
	if (holds_any(resolved, state_roots(survey)->items, state_roots(survey)->count))
		return HOST_PATH_STATE;
	if (holds_any(resolved, usual_sockets, COUNT_OF(usual_sockets)) ||
	    holds_any(resolved, usual_control_paths, COUNT_OF(usual_control_paths)))
		return HOST_PATH_ENGINE_SOCKET;
	if (!path_is_within(resolved, "/dev") || text_after(resolved, "/dev/shm/"))
		return HOST_PATH_ORDINARY;
	for_each(pattern, survey->profile->devices)
		if (!text_is(resolved, "/dev") && fnmatch(*pattern, resolved, FNM_PATHNAME) == 0)
			return HOST_PATH_DEVICE_FOLDER;
	return HOST_PATH_DEV;
}

static int open_and_judge(struct path_survey *survey, const char *asked, struct stat *status,
			  struct host_path *path)
{
	auto_close int fd = open_resolved(survey->arena, asked, &path->resolved);

	path->error = fd < 0 ? fd : or_errno(fstat(fd, status));
	if (path->error < 0)
		return path->error;
	path->kind = judge_file(survey, fd, status, path);
	return take_fd(&fd);
}

int survey_root(struct path_survey *survey, const char *root, struct host_path *path)
{
	struct stat status;

	return open_and_judge(survey, root, &status, path);
}

static bool has_engine_name(const char *path)
{
	for_each_in_array(usual, usual_sockets)
		if (text_is(path_last(path), path_last(*usual)))
			return true;
	return false;
}

/* An engine can be told to listen anywhere, and the kernel knows where. */
static int list_engine_sockets(struct path_survey *survey, struct error *err)
{
	auto_buffer struct buffer table = {};

	if (survey->knows_sockets)
		return 0;
	int result = read_file_at(AT_FDCWD, "/proc/thread-self/net/unix", MAX_TABLE_BYTES, &table);
	if (result < 0)
		return fail(err, result, "read /proc/net/unix");
	for (char *rest = table.bytes, *line; (line = strsep(&rest, "\n"));) {
		const char *path = strstr(line, " /");
		if (path && has_engine_name(path) && (path = path_resolve(survey->arena, path + 1)))
			*array_push(survey->arena, &survey->engine_sockets) = path;
	}
	survey->knows_sockets = true;
	return 0;
}

static int list_mounts(struct path_survey *survey, struct error *err)
{
	struct mntent room;
	char line[PATH_MAX];

	if (survey->knows_mounts)
		return 0;
	FILE *table = setmntent("/proc/self/mounts", "re");
	if (!table)
		return fail(err, -errno, "read /proc/self/mounts");
	for (const struct mntent *entry; (entry = getmntent_r(table, &room, line, sizeof(line)));) {
		const char *point = arena_string(survey->arena, entry->mnt_dir);
		*array_push(survey->arena, &survey->all_mounts) = point;
		for_each_in_array(known, kernel_file_systems) {
			string_list *list = known->kind == HOST_PATH_DEV ? &survey->device_mounts
									 : &survey->kernel_mounts;
			if (text_is(known->name, entry->mnt_type))
				*array_push(survey->arena, list) = point;
		}
	}
	int result = ferror(table) ? or_errno(-1) : 0;
	endmntent(table);
	if (result < 0)
		return fail(err, result, "read /proc/self/mounts");
	string_list_sort(&survey->all_mounts);
	survey->knows_mounts = true;
	return 0;
}

/* For an engine in another network namespace, and for one that will be started again. */
static bool has_engine_socket_in_it(int folder)
{
	struct stat status;

	for_each_in_array(usual, usual_sockets)
		if (fstatat(folder, path_last(*usual), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISSOCK(status.st_mode))
			return true;
	return false;
}

/* Searches a sorted list, since a host can have as many mounts as a config has sources. */
static string_list those_beneath(struct arena *arena, const string_list *sorted, const char *folder)
{
	const char *prefix = arena_printf(arena, "%s/", folder);
	size_t first = 0, end = sorted->count;

	while (first < end) {
		size_t middle = first + (end - first) / 2;
		if (strcmp(sorted->items[middle], prefix) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < sorted->count && text_after(sorted->items[end], prefix))
		end++;
	return first < end ? (string_list){sorted->items + first, end - first} : (string_list){};
}

static bool holds_host_root(const struct path_survey *survey, const char *folder)
{
	const string_list points = those_beneath(survey->arena, &survey->all_mounts, folder);
	struct stat status;

	for_each(point, points)
		if (fstatat(AT_FDCWD, *point, &status, AT_NO_AUTOMOUNT) == 0 &&
		    is_same_file(&status, &survey->host_root))
			return true;
	return false;
}

static int judge_folder(struct path_survey *survey, int fd, bool with_submounts,
			struct host_path *path, struct error *err)
{
	const char *folder = path->resolved;

	if (list_engine_sockets(survey, err) < 0 ||
	    (with_submounts && list_mounts(survey, err) < 0))
		return err->code;
	if (holds_any(folder, survey->engine_sockets.items, survey->engine_sockets.count) ||
	    has_engine_socket_in_it(fd))
		path->kind = HOST_PATH_ENGINE_SOCKET;
	else if (with_submounts && holds_host_root(survey, folder))
		path->kind = HOST_PATH_ROOT;
	else if (with_submounts &&
		 holds_any(folder, survey->kernel_mounts.items, survey->kernel_mounts.count))
		path->kind = HOST_PATH_KERNEL;
	else if (with_submounts &&
		 holds_any(folder, survey->device_mounts.items, survey->device_mounts.count))
		path->kind = HOST_PATH_DEV;
	return 0;
}

/* A hard link or a bind mount gives the same socket another name. */
static int judge_socket(struct path_survey *survey, const struct oci_mount *mount,
			const struct stat *status, struct host_path *path, struct error *err)
{
	struct stat known;

	if (list_engine_sockets(survey, err) < 0)
		return err->code;
	if (has_engine_name(path->resolved) || has_engine_name(mount->source) ||
	    path_is_within(path->resolved, "/run/containerd/s"))
		path->kind = HOST_PATH_ENGINE_SOCKET;
	for_each(socket, survey->engine_sockets)
		if (stat(*socket, &known) == 0 && is_same_file(status, &known))
			path->kind = HOST_PATH_ENGINE_SOCKET;
	return 0;
}

int survey_bind_source(struct path_survey *survey, const struct oci_mount *mount,
		       struct host_path *path, struct error *err)
{
	struct stat status = {};
	auto_close int fd = open_and_judge(survey, mount->source, &status, path);

	if (fd < 0 || path->kind != HOST_PATH_ORDINARY)
		return 0;
	for_each(state, *state_roots(survey)) {
		if (path_is_within(path->resolved, *state)) {
			path->kind = HOST_PATH_STATE;
			return 0;
		}
	}
	const char *store = survey->store =
		survey->store ?: resolve_what_exists(survey->arena, STORE);
	if (path_is_within(path->resolved, store) || path_is_within(store, path->resolved)) {
		path->kind = HOST_PATH_STATE;
		return 0;
	}
	if (S_ISDIR(status.st_mode))
		return judge_folder(survey, fd, string_list_has(&mount->options, "rbind"), path,
				    err);
	return S_ISSOCK(status.st_mode) ? judge_socket(survey, mount, &status, path, err) : 0;
}
