#include "runtime/linux/host_survey.h"

#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "runtime/linux/credentials.h"

/* An empty file is not free to copy either: this allows 4096 of them. */
#define MIN_ENTRY_BYTES 256
/* Not nothing, so that a walk through what the workload has made comes to an end. */
#define LATER_ENTRY_BYTES 16
#define DEEPEST_FOLDER 32

/* The kernel numbers its first namespaces down from here, and all later ones from above it. */
#define HIGHEST_INITIAL_NAMESPACE 0xEFFFFFFFU
#define INITIAL_NAMESPACES 16

bool is_hosts_namespace(const char *path, const char *name)
{
	static const char *const owners[] = {"thread-self", "1"};
	struct stat joined, hosts;

	/* The launcher will fail to open it too, and say so. */
	if (stat(path, &joined) < 0)
		return false;
	if (HIGHEST_INITIAL_NAMESPACE - joined.st_ino < INITIAL_NAMESPACES)
		return true;
	for_each_in_array(owner, owners) {
		char own[48];
		snprintf(own, sizeof(own), "/proc/%s/ns/%s", *owner, name);
		if (stat(own, &hosts) == 0 && is_same_file(&hosts, &joined))
			return true;
	}
	return false;
}

static void survey_namespaces(const struct survey_request *request, struct host_facts *facts)
{
	const char *const judged[NAMESPACE_TYPES] = {
		[NAMESPACE_IPC] = "ipc",
		[NAMESPACE_UTS] = "uts",
		[NAMESPACE_PID] = "pid",
		[NAMESPACE_CGROUP] = "cgroup",
		[NAMESPACE_NETWORK] = request->profile->network == NETWORK_NONE ? NULL : "net",
	};

	for_each(entry, request->config->os.namespaces)
		if (entry->path && judged[entry->type])
			facts->joins_hosts[entry->type] =
				is_hosts_namespace(entry->path, judged[entry->type]);
}

void host_survey_inheritance(const struct oci_process *process, struct host_facts *facts)
{
	struct rlimit file_size;
	char text[16];
	int64_t score;

	if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_max != RLIM_INFINITY)
		facts->inherited_file_size = file_size.rlim_max;
	if (process && !process->oom_score_adj.set &&
	    read_value_at(AT_FDCWD, "/proc/self/oom_score_adj", text, sizeof(text)) >= 0 &&
	    parse_signed(text, INT_MIN, INT_MAX, &score) == 0)
		facts->inherited_oom_score = (int)score;
}

/* The name that the kernel gives a device, for a host whose /dev has no node of it; or NULL. */
static const char *kernels_name(struct arena *arena, struct device_number number)
{
	auto_buffer struct buffer event = {};
	const char *path =
		arena_printf(arena, "/sys/dev/%s/%" PRId64 ":%" PRId64 "/uevent",
			     number.type == 'b' ? "block" : "char", number.major, number.minor);

	if (read_file_at(AT_FDCWD, path, PATH_MAX, &event) < 0)
		return NULL;
	for (char *rest = event.bytes, *line; (line = strsep(&rest, "\n"));)
		if (text_after(line, "DEVNAME="))
			return arena_printf(arena, "/dev/%s", text_after(line, "DEVNAME="));
	return NULL;
}

static void survey_devices(struct arena *arena, const struct survey_request *request,
			   struct host_facts *facts)
{
	for_each(pattern, request->profile->devices) {
		glob_t found = {};
		size_t count = glob(*pattern, GLOB_NOSORT, NULL, &found) == 0 ? found.gl_pathc : 0;
		for (size_t i = 0; i < count; i++) {
			struct device_number number;
			struct stat status;
			if (stat(found.gl_pathv[i], &status) == 0 &&
			    device_number_of(&status, &number))
				*array_push(arena, &facts->permitted_devices) = number;
		}
		globfree(&found);
		for_each(device, request->config->os.devices) {
			struct device_number number = {device->type[0] == 'b' ? 'b' : 'c',
						       device->major, device->minor};
			const char *name = kernels_name(arena, number);
			if (name && fnmatch(*pattern, name, FNM_PATHNAME) == 0)
				*array_push(arena, &facts->permitted_devices) = number;
		}
	}
}

/* Takes `fd`. Stops as soon as `*bytes` is too much. */
static enum folder_state weigh_folder(int fd, const struct timespec *as_of, int depth,
				      uint64_t *bytes)
{
	auto_closedir DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	enum folder_state state = FOLDER_COPYABLE;

	if (!listing) {
		close_fd(&fd);
		return FOLDER_UNUSABLE;
	}
	for (struct dirent *entry; state == FOLDER_COPYABLE && (entry = next_entry(listing));) {
		struct stat status;
		if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return FOLDER_UNUSABLE;
		bool has_content = S_ISREG(status.st_mode) && status.st_size > MIN_ENTRY_BYTES;
		bool is_later = as_of && !time_is_before(status.st_mtim, *as_of);
		*bytes += is_later	? LATER_ENTRY_BYTES
			  : has_content ? status.st_size
					: MIN_ENTRY_BYTES;
		if (*bytes > MAX_COPIED_BYTES || depth == DEEPEST_FOLDER)
			return FOLDER_TOO_LARGE;
		if (S_ISDIR(status.st_mode))
			state = weigh_folder(
				open_at(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW),
				as_of, depth + 1, bytes);
	}
	return state;
}

bool folder_was_copyable(int folder, const struct timespec *as_of)
{
	return weigh_folder(open_at(folder, ".", O_RDONLY | O_DIRECTORY), as_of, 0,
			    &(uint64_t){0}) == FOLDER_COPYABLE;
}

struct image {
	struct arena *arena;
	int root;
	/* On the host, without links. */
	const char *path;
};

/* Where the image's links lead `path`, which need not exist; NULL if that cannot be told. */
static const char *resolve_in_image(const struct image *image, const char *path)
{
	auto_close int fd = open_in_root(image->root, path, O_PATH);
	char link[32], target[PATH_MAX] = "";

	if (fd == -ENOENT) {
		auto_close int dangling = open_in_root(image->root, path, O_PATH | O_NOFOLLOW);
		const char *name = path_last(path);
		const char *parent =
			path_clean(image->arena, arena_copy(image->arena, path, name - path));
		if (dangling >= 0 || !*name || !(parent = resolve_in_image(image, parent)))
			return NULL;
		return path_clean(image->arena, path_absolute(image->arena, parent, name));
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd < 0 || readlink(link, target, sizeof(target) - 1) < 0 ||
	    !path_is_within(target, image->path))
		return NULL;
	return path_clean(image->arena, target + strlen(image->path));
}

static struct image_folder survey_folder(const struct image *image, const char *path)
{
	const unsigned long long without_links = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS;
	struct image_folder folder = {path, path};
	int fd = open_resolving(image->root, path, O_RDONLY | O_DIRECTORY, without_links);
	const char *resolved = fd == -ELOOP ? resolve_in_image(image, path) : NULL;
	uint64_t bytes = 0;

	if (resolved) {
		folder.resolved = resolved;
		fd = open_resolving(image->root, resolved, O_RDONLY | O_DIRECTORY, without_links);
	}
	if (text_is(folder.resolved, "/"))
		close_fd(&fd);
	folder.state = fd == -ENOENT ? FOLDER_COPYABLE : weigh_folder(fd, NULL, 0, &bytes);
	return folder;
}

/* As the launcher will find it. */
static const char *home_of(const struct image *image, const struct oci_config *config)
{
	const char *home = environment_get(&config->process->env, "HOME"), *passwd = NULL;

	if (!text_is_empty(home))
		return home;
	for_each(mount, config->mounts)
		if (mount_is_bind(mount) && text_is(mount->destination, "/etc/passwd"))
			passwd = mount->source;
	auto_close int host = passwd ? open_at(AT_FDCWD, "/", O_PATH) : -1;
	return passwd_home(image->arena, passwd ? host : image->root,
			   passwd ? passwd : "/etc/passwd", config->process->user.uid);
}

static void survey_folders(const struct image *image, const struct survey_request *request,
			   struct host_facts *facts)
{
	static const char *const usual[] = {"/tmp", "/var/tmp", "/run"};

	for_each(path, request->profile->writable_paths)
		*array_push(image->arena, &facts->folders) = survey_folder(image, *path);
	if (!request->profile->hardened)
		return;
	for_each_in_array(path, usual)
		*array_push(image->arena, &facts->folders) = survey_folder(image, *path);
	const char *home = request->config->process ? home_of(image, request->config) : "";
	if (home[0] == '/' && strlen(home) < PATH_MAX) {
		struct image_folder folder = survey_folder(image, path_clean(image->arena, home));
		folder.is_home = true;
		*array_push(image->arena, &facts->folders) = folder;
	}
}

int host_survey(struct arena *arena, const struct survey_request *request, struct host_facts *facts,
		struct error *err)
{
	const struct profile *profile = request->profile;
	const struct oci_config *config = request->config;
	struct path_survey paths = {arena, profile, request->state_root};

	*facts = (struct host_facts){request->rootless, request->parent_millicpus,
				     request->parent_memory};
	if (profile->hardened || config->os.sysctl.count > 0)
		survey_namespaces(request, facts);
	if (!profile->hardened && profile->writable_paths.count == 0)
		return 0;

	auto_close int root = survey_root(&paths, config->root.path, &facts->root);
	if (root < 0)
		return fail(err, root, "root.path: open %s", config->root.path);
	if (facts->root.kind == HOST_PATH_ORDINARY && !request->has_own_root)
		survey_folders(&(struct image){arena, root, facts->root.resolved}, request, facts);
	if (!profile->hardened)
		return 0;
	host_survey_inheritance(config->process, facts);
	survey_devices(arena, request, facts);
	for_each(mount, config->mounts) {
		struct host_path *source = array_push(arena, &facts->sources);
		if (mount_is_bind(mount) && mount->source &&
		    survey_bind_source(&paths, mount, source, err) < 0)
			return err->code;
	}
	return 0;
}
