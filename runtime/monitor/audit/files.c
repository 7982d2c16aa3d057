#include "runtime/monitor/audit/files.h"

#include <search.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* The host's limit is for all of a user's processes, so one container must not use it up. */
#define MAX_WATCHES 8192
#define MAX_TO_LIST 32768
#define FOLDERS_AT_A_TIME 64
#define SAME_CHANGE_WITHIN_MS 1000
#define FINISH_WITHIN_MS 10000

/* Not IN_MODIFY, which would make every write cost a wake-up. */
#define WATCHED_EVENTS (IN_CREATE | IN_CLOSE_WRITE | IN_ATTRIB | IN_DELETE | IN_MOVE)

static const struct change_name {
	uint32_t event;
	const char *name;
} change_names[] = {
	{IN_CREATE, "created"}, {IN_CLOSE_WRITE, "written"},   {IN_ATTRIB, "attributes"},
	{IN_DELETE, "deleted"}, {IN_MOVED_FROM, "moved_from"}, {IN_MOVED_TO, "moved_to"},
};

/* Which of a folder's entries to log when it is listed. */
enum listing {
	LOG_NONE,
	LOG_ALL,
	LOG_CHANGED,
};

struct folder {
	int descriptor;
	const struct writable_mount *mount;
	enum listing listing;
	struct folder *next;
	/* Beneath the mount: "" or "/a/b". */
	char path[];
};

static int compare_folders(const void *one, const void *other)
{
	return ((const struct folder *)one)->descriptor -
	       ((const struct folder *)other)->descriptor;
}

static struct folder *find_watched(const struct file_watch *watch, int descriptor)
{
	struct folder **found =
		tfind(&(struct folder){descriptor}, &watch->watched, compare_folders);

	return found ? *found : NULL;
}

static void forget(struct file_watch *watch, struct folder *folder)
{
	tdelete(folder, &watch->watched, compare_folders);
	watch->watched_count--;
	free(folder);
}

static void plan_listing(struct file_watch *watch, const struct writable_mount *mount,
			 const char *parent, const char *name, enum listing listing)
{
	size_t size = strlen(parent) + strlen(name) + 2;
	struct folder *folder = size < PATH_MAX && watch->to_list_count < MAX_TO_LIST
					? malloc(sizeof(*folder) + size)
					: NULL;
	if (!folder) {
		watch->has_gaps = true;
		return;
	}
	*folder = (struct folder){.mount = mount, .listing = listing, .next = watch->to_list};
	stpcpy(stpcpy(stpcpy(folder->path, parent), *name ? "/" : ""), name);
	watch->to_list = folder;
	watch->to_list_count++;
}

static void log_change(struct file_watch *watch, const struct folder *folder, const char *name,
		       const char *change)
{
	struct audit_log *log = watch->log;
	const char *mount = text_is(folder->mount->path, "/") ? "" : folder->mount->path;
	const char *path =
		arena_printf(&log->arena, "%s%s%s%s", mount, folder->path, *name ? "/" : "", name);
	bool writes = text_is(change, "written");
	bool gets_owner = watch->awaits_owner && text_is(change, "attributes");

	watch->awaits_owner = watch->tier->writes_as_root && text_is(change, "created");
	if ((writes || gets_owner) && text_is(path, watch->last_written) &&
	    clock_now_ms() < watch->last_written_at + SAME_CHANGE_WITHIN_MS) {
		arena_release(&log->arena);
		return;
	}
	snprintf(watch->last_written, sizeof(watch->last_written), "%s",
		 writes || text_is(change, "created") ? path : "");
	watch->last_written_at = clock_now_ms();

	struct json *line = audit_line_begin(log, AUDIT_FILE);
	json_add_text(&log->arena, line, "path", path);
	json_add_text(&log->arena, line, "change", change);
	/* The end of the line frees the path. */
	auto_free char *observed = watch->observer ? strdup(path) : NULL;
	audit_line_end(log, line);
	if (observed)
		watch->observer(watch->context, folder->mount->path, observed,
				text_is(change, "attributes"));
}

/* The workload may have put a link anywhere on the way. */
static int open_beneath(const struct folder *folder, const char *name)
{
	char path[PATH_MAX + NAME_MAX + 2];

	if (!S_ISDIR(folder->mount->status.st_mode))
		return or_errno(fcntl(folder->mount->fd, F_DUPFD_CLOEXEC, 0));
	snprintf(path, sizeof(path), ".%s/%s", folder->path, name);
	return open_resolving(folder->mount->fd, path, O_PATH | O_NOFOLLOW,
			      RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

static void list_entries(struct file_watch *watch, const struct folder *folder, int fd)
{
	auto_closedir DIR *listing = open_listing(fd, ".");

	watch->has_gaps |= !listing && errno != ENOTDIR && errno != ENOENT;
	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		struct stat status = {.st_mode = DTTOIF(entry->d_type)};

		if ((entry->d_type == DT_UNKNOWN || folder->listing == LOG_CHANGED) &&
		    fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (folder->listing == LOG_ALL)
			log_change(watch, folder, entry->d_name, "created");
		if (folder->listing == LOG_CHANGED && S_ISREG(status.st_mode) &&
		    !time_is_before(status.st_ctim, watch->opened))
			log_change(watch, folder, entry->d_name, "found_changed");
		if (S_ISDIR(status.st_mode))
			plan_listing(watch, folder->mount, folder->path, entry->d_name,
				     folder->listing);
	}
}

/* Returns whether the tree has taken `folder` over. One that was moved keeps its descriptor. */
static bool add_watch(struct file_watch *watch, struct folder *folder, int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	folder->descriptor = inotify_add_watch(watch->inotify, path, WATCHED_EVENTS);
	struct folder *earlier = find_watched(watch, folder->descriptor);
	if (earlier)
		forget(watch, earlier);
	if (folder->descriptor >= 0 && watch->watched_count < MAX_WATCHES &&
	    tsearch(folder, &watch->watched, compare_folders)) {
		watch->watched_count++;
		return true;
	}
	inotify_rm_watch(watch->inotify, folder->descriptor);
	watch->has_gaps = true;
	return false;
}

/* Watches before it lists, so that an entry is seen in one way or the other. */
static void list_next_folder(struct file_watch *watch)
{
	struct folder *folder = watch->to_list;
	auto_close int fd = open_beneath(folder, "");
	bool kept = fd >= 0 && folder->listing != LOG_CHANGED && add_watch(watch, folder, fd);

	watch->to_list = folder->next;
	watch->to_list_count--;
	watch->has_gaps |= fd == -EACCES;
	if (fd >= 0 && (kept || folder->listing != LOG_NONE))
		list_entries(watch, folder, fd);
	if (!kept)
		free(folder);
}

/* False for a device or a pipe, which writing does not change. */
static bool note_write(struct file_watch *watch, const struct folder *folder, const char *name)
{
	auto_close int fd = open_beneath(folder, name);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return true;
	if (S_ISREG(status.st_mode) && (uint64_t)status.st_size > watch->largest)
		watch->largest = status.st_size;
	return S_ISREG(status.st_mode);
}

static void take_event(struct file_watch *watch, const struct inotify_event *event)
{
	struct folder *folder = find_watched(watch, event->wd);
	const char *name = event->len ? event->name : "";

	watch->has_gaps |= (event->mask & IN_Q_OVERFLOW) != 0;
	if (folder && event->mask & IN_IGNORED)
		forget(watch, folder);
	if (!folder || event->mask & IN_IGNORED || (!*name && *folder->path) ||
	    (event->mask & IN_CLOSE_WRITE && !note_write(watch, folder, name)))
		return;
	for_each_in_array(change, change_names)
		if (event->mask & change->event)
			log_change(watch, folder, name, change->name);
	if (event->mask & IN_ISDIR && event->mask & (IN_CREATE | IN_MOVED_TO))
		plan_listing(watch, folder->mount, folder->path, name, LOG_ALL);
}

static void take_root_change(void *context, const char *in_namespace, const char *name,
			     uint32_t events)
{
	struct file_watch *watch = context;
	const char *path = text_after(in_namespace, watch->space->root_path);
	auto_free struct folder *folder =
		path ? calloc(1, sizeof(*folder) + strlen(path) + 1) : NULL;

	watch->has_gaps |= !folder;
	if (!folder)
		return;
	folder->mount = watch->space->own_root;
	stpcpy(folder->path, path);
	if (events & IN_CLOSE_WRITE && !note_write(watch, folder, name))
		events &= ~IN_CLOSE_WRITE;
	for_each_in_array(change, change_names)
		if (events & change->event)
			log_change(watch, folder, name, change->name);
}

bool file_watch_advance(struct file_watch *watch)
{
	_Alignas(struct inotify_event) char events[16384];
	ssize_t size = watch->inotify < 0 ? 0 : read(watch->inotify, events, sizeof(events));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(events + at);

		take_event(watch, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	bool more = root_watch_advance(&watch->root, take_root_change, watch);
	for (int i = 0; i < FOLDERS_AT_A_TIME && watch->to_list; i++)
		list_next_folder(watch);
	if (watch->has_gaps && !watch->gaps_logged)
		audit_log_simple(watch->log, AUDIT_LIMIT, "limit", "audit_watches");
	watch->gaps_logged = watch->has_gaps;
	return size > 0 || more || watch->to_list;
}

/* A tier's own kernel covers /dev with one of its own, and only its set-up changes the one here. */
static bool is_the_workloads(const struct file_watch *watch, const struct writable_mount *mount)
{
	return !watch->tier->has_own_kernel || !text_is(mount->path, "/dev");
}

int file_watch_open(struct file_watch *watch, const struct writable_space *space,
		    const struct tier *tier, struct audit_log *log, struct error *err)
{
	*watch = (struct file_watch){inotify_init1(IN_NONBLOCK | IN_CLOEXEC), log, space, tier,
				     .root = NO_ROOT_WATCH};
	if (watch->inotify < 0)
		return fail(err, -errno, "watch files (see fs.inotify.max_user_instances)");

	clock_gettime(CLOCK_REALTIME_COARSE, &watch->opened);
	for_each(mount, space->mounts)
		if (is_the_workloads(watch, mount) &&
		    (mount != space->own_root || !root_watch_open(&watch->root, mount->fd)))
			plan_listing(watch, mount, "", "", LOG_NONE);
	while (watch->to_list)
		list_next_folder(watch);
	return 0;
}

void file_watch_finish(struct file_watch *watch)
{
	/* Only a volume that somebody else keeps writing to could take for ever. */
	int64_t deadline = clock_now_ms() + FINISH_WITHIN_MS;

	while (file_watch_advance(watch) && clock_timeout(deadline) > 0)
		continue;
	if (watch->inotify < 0 || !watch->has_gaps)
		return;
	for_each(mount, watch->space->mounts)
		if (is_the_workloads(watch, mount))
			plan_listing(watch, mount, "", "", LOG_CHANGED);
	while (watch->to_list && clock_timeout(deadline) > 0)
		list_next_folder(watch);
}

void file_watch_close(struct file_watch *watch)
{
	for (struct folder *folder; (folder = watch->to_list); free(folder))
		watch->to_list = folder->next;
	tdestroy(watch->watched, free);
	close_fd(&watch->inotify);
	root_watch_close(&watch->root);
	*watch = (struct file_watch)NO_FILE_WATCH;
}
