/*
 * An index holds each file's size, time and a hash of its content: on a tmpfs, a write through a
 * shared mapping changes no time. A small workspace is compared whole. In a large one, inotify and
 * the processes' mappings say where to look; a user has few instances of inotify to spare.
 *
 * A workspace on a disk or in an image may hold gigabytes, so there most files go by their ctime.
 * A large one is not even listed until somebody wants its changes, which are then dated by it.
 */
#include "sandbox/guest/changes.h"

#include <limits.h>
#include <linux/magic.h>
#include <search.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/string_set.h"
#include "base/text.h"
#include "sandbox/guest/folder.h"

#define MAX_SMALL_ENTRIES 64
#define MAX_SMALL_BYTES (1 << 20)
#define MAX_IN_USE_BYTES (64 << 20)
#define MAX_ADDED_WATCHES 4096
#define EVENTS (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE)

struct known {
	struct tree_entry entry;
	bool has_hash;
	uint64_t hash;
	int64_t changed_at;
	char path[];
};

/* As find_workspace() has left it. Where there is none, every listing is empty. */
static int workspace = -1;
static bool has_begun;
/* Its path, with a slash at the end. */
static char prefix[PATH_MAX + 1] = "/";
static bool reads_contents, is_in_memory, is_last_look;
/* Elsewhere than in memory, a file that has not been touched since then is not read. */
static int64_t reads_since;
/* During a look: the files that may be written through a mapping, or may have been. */
static struct string_set in_use, just_closed;
static void *known_entries;
static int64_t now, last_change, last_look;
/* Whether a look has been put off. */
static bool is_stale;

static int notifier = -1;
/* By watch descriptor. */
static string_list watched_folders;
static struct arena watch_arena;
/* Their paths are freed only by a look at everything. */
static size_t watch_limit;

void changes_rest(void)
{
	close_fd(&notifier);
	arena_release(&watch_arena);
	watched_folders = (string_list){};
}

static void watch_folder(const char *path)
{
	int number = inotify_add_watch(notifier, path, EVENTS | IN_ONLYDIR | IN_DONT_FOLLOW);

	if (number < 0 && errno != ENOENT && errno != EACCES)
		changes_rest();
	if (number < 0)
		return;
	while (watched_folders.count <= (size_t)number)
		*array_push(&watch_arena, &watched_folders) = NULL;
	if (!text_is(watched_folders.items[number], path))
		watched_folders.items[number] = arena_string(&watch_arena, path);
}

/* A word at a time: text_hash() would take a good part of a second over a full workspace. */
static uint64_t hash_content(const struct tree_entry *file)
{
	auto_close int fd = file->size ? open_at(workspace, file->path, O_RDONLY | O_NONBLOCK) : -1;
	uint64_t words[4096], hash = 0;

	for (off_t at = 0; fd >= 0 && (uint64_t)at < file->size;) {
		at = file->is_sparse ? lseek(fd, at, SEEK_DATA) : at;
		ssize_t count = at < 0 ? 0 : pread(fd, words, sizeof(words), at);
		if (count <= 0)
			break;
		memset((char *)words + count, 0, -(size_t)count % sizeof(*words));
		/* Zeros leave it as it is, since reading through a mapping fills a hole. */
		for (size_t i = 0; i * sizeof(*words) < (size_t)count; i++) {
			uint64_t mixed = words[i] * (0x9e3779b97f4a7c15 + 2 * (at + 8 * i));
			hash += mixed ^ mixed >> 29;
		}
		at += count;
	}
	return hash;
}

static int compare(const void *one, const void *other)
{
	return strcmp(((const struct tree_entry *)one)->path,
		      ((const struct tree_entry *)other)->path);
}

static struct known *take_known(void **tree, const char *path)
{
	const struct tree_entry key = {path};
	struct known **node = tfind(&key, tree, compare), *known = node ? *node : NULL;

	if (known)
		tdelete(&key, tree, compare);
	return known;
}

static bool is_worth_reading(const struct tree_entry *entry)
{
	if (!reads_contents || is_in_memory || entry->kind != ENTRY_FILE)
		return reads_contents;
	if (string_set_has(&in_use, entry->path))
		return entry->size <= MAX_IN_USE_BYTES;
	return entry->size <= MAX_SMALL_BYTES && entry->touched >= reads_since;
}

/* For one that has not been read before. */
static bool looks_untouched(const struct known *known, const struct tree_entry *entry)
{
	return !reads_contents ||
	       (known->entry.touched == entry->touched && !is_worth_reading(entry) &&
		!string_set_has(&just_closed, entry->path));
}

/* Moves the entry from `earlier` into the index. Returns whether it has changed. */
static bool compare_entry(void **earlier, const struct tree_entry *entry, int64_t moment)
{
	struct known *known = take_known(earlier, entry->path);
	bool is_same = known && known->entry.kind == entry->kind &&
		       known->entry.size == entry->size &&
		       known->entry.modified == entry->modified &&
		       known->entry.is_executable == entry->is_executable;
	bool keeps_hash = !is_last_look && is_worth_reading(entry);
	uint64_t hash = keeps_hash || (is_same && known->has_hash) ? hash_content(entry) : 0;

	if (!known && !(known = malloc(sizeof(*known) + strlen(entry->path) + 1)))
		abort();
	is_same =
		is_same && (known->has_hash ? known->hash == hash : looks_untouched(known, entry));
	*known = (struct known){*entry, keeps_hash, hash, is_same ? known->changed_at : moment};
	known->entry.path = memcpy(known->path, entry->path, strlen(entry->path) + 1);
	/* A folder that could not be listed whole may hide a change at any time. */
	if (entry->kind >= ENTRY_TOO_DEEP)
		known->changed_at = INT64_MAX;
	last_change = MAX(last_change, known->changed_at);
	free(take_known(&known_entries, known->path));
	tsearch(known, &known_entries, compare);
	return !is_same;
}

static bool is_large(const struct listing *listing)
{
	uint64_t bytes = 0;

	for_each(entry, listing->entries)
		bytes += entry->size;
	return listing->seen > MAX_SMALL_ENTRIES || bytes > MAX_SMALL_BYTES;
}

static struct listing list_if_small(struct arena *arena)
{
	struct listing listing = {arena, .most = MAX_SMALL_ENTRIES};

	workspace_list(workspace, ".", &listing);
	return listing;
}

static bool can_put_off(void)
{
	auto_arena struct arena arena = {};

	return reads_contents && !is_in_memory && list_if_small(&arena).seen > MAX_SMALL_ENTRIES;
}

/* What is older than the last look has come along with a folder that was moved, at any time. */
static int64_t date_of_change(const struct tree_entry *entry)
{
	return is_stale && entry->touched + 2 >= last_look ? MIN(entry->touched + 2, now) : now;
}

static void look_everywhere(void)
{
	auto_arena struct arena arena = {};
	struct listing listing = list_if_small(&arena);
	void *earlier = known_entries;

	changes_rest();
	if (is_large(&listing)) {
		if (reads_contents && !is_last_look)
			notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
		if (is_stale)
			reads_since = now;
		listing = (struct listing){&arena, notifier >= 0 ? watch_folder : NULL};
		workspace_list(workspace, ".", &listing);
	}
	watch_limit = watched_folders.count + MAX_ADDED_WATCHES;
	known_entries = NULL;
	last_change = 0;
	for_each(entry, listing.entries)
		compare_entry(&earlier, entry, date_of_change(entry));
	tdestroy(earlier, free);
	is_stale = false;
}

/* False if a change may show under another name too. */
static bool look_at(const char *path, int64_t moment)
{
	auto_arena struct arena arena = {};
	struct listing listing = {&arena, notifier >= 0 ? watch_folder : NULL, 1};
	bool is_complete = true;

	for (const char *at = path; *at; at++)
		listing.depth += *at == '/';
	workspace_list(workspace, path, &listing);
	if (!listing.entries.count || !text_is(listing.entries.items[0].path, path)) {
		auto_free struct known *gone = take_known(&known_entries, path);
		is_complete = !gone || !gone->entry.has_other_names;
	}
	for_each(entry, listing.entries)
		if (compare_entry(&known_entries, entry, moment) && entry->has_other_names)
			is_complete = false;
	return is_complete;
}

/* False if the events do not tell all. */
static bool add_events(struct arena *arena, string_list *paths)
{
	_Alignas(struct inotify_event) char events[16384];

	for (ssize_t size; (size = read(notifier, events, sizeof(events))) > 0;) {
		const struct inotify_event *event;
		for (char *at = events; at < events + size; at += sizeof(*event) + event->len) {
			event = (const void *)at;
			if ((size_t)event->wd >= watched_folders.count ||
			    paths->count > MAX_ENTRIES ||
			    (event->mask & IN_ISDIR && event->mask & IN_MOVED_FROM))
				return false;
			const char *folder = watched_folders.items[event->wd];
			if (!event->len)
				continue;
			const char *path = text_is(folder, ".") ? arena_string(arena, event->name)
								: arena_printf(arena, "%s/%s",
									       folder, event->name);
			*array_push(arena, paths) = path;
			if (event->mask & IN_CLOSE_WRITE)
				string_set_add(&just_closed, path);
		}
	}
	return true;
}

static void add_if_inside(struct arena *arena, const char *absolute, string_list *paths)
{
	const char *path = text_after(absolute, prefix);

	if (path)
		*array_push(arena, paths) = arena_string(arena, path);
}

/* inotify hears of a write through a mapping only when that is gone, and the file is closed. */
static void add_files_in_use(struct arena *arena, const char *process, string_list *paths)
{
	auto_closedir DIR *fds =
		open_listing(AT_FDCWD, arena_printf(arena, "/proc/%s/fd", process));
	auto_buffer struct buffer maps = {};
	struct stat link;

	read_file_at(AT_FDCWD, arena_printf(arena, "/proc/%s/maps", process), SIZE_MAX / 2, &maps);
	for (char *rest = maps.bytes, *line; (line = strsep(&rest, "\n"));)
		if (strchr(line, '/') && strchr(line, ' ')[4] == 's')
			add_if_inside(arena, strchr(line, '/'), paths);
	for (struct dirent *fd; fds && (fd = next_entry(fds));) {
		char target[PATH_MAX] = "";
		/* The link's mode says how it was opened. */
		if (fstatat(dirfd(fds), fd->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (link.st_mode & 0600) == 0600 &&
		    readlinkat(dirfd(fds), fd->d_name, target, sizeof(target) - 1) > 0)
			add_if_inside(arena, target, paths);
	}
}

static string_list find_files_in_use(struct arena *arena)
{
	auto_closedir DIR *processes = open_listing(AT_FDCWD, "/proc");
	string_list paths = {};

	for (struct dirent *process; processes && (process = next_entry(processes));)
		if (strtol(process->d_name, NULL, 10) > 1)
			add_files_in_use(arena, process->d_name, &paths);
	for_each(path, paths)
		string_set_add(&in_use, *path);
	return paths;
}

static bool look_where_told(struct arena *arena, string_list paths)
{
	auto_string_set struct string_set seen = {};

	if (!add_events(arena, &paths))
		return false;
	for_each(path, paths)
		if (string_set_add(&seen, *path) && !look_at(*path, now))
			return false;
	return notifier >= 0 && watched_folders.count < watch_limit;
}

/* Files get their times from the coarse clock, or from the exact one, which is ahead of it. */
static void advance_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	now = MAX(now + 1, nanoseconds(time) + 1);
}

static bool is_on_tmpfs(int folder)
{
	struct statx own, root;
	struct statfs about;

	if (fstatfs(folder, &about) < 0 || about.f_type == TMPFS_MAGIC)
		return true;
	/* That is all that gVisor says of the host's folders. */
	return about.f_type == V9FS_MAGIC && examine_at(folder, "", &own) == 0 &&
	       examine_at(AT_FDCWD, "/", &root) == 0 && mount_of(&own) != mount_of(&root);
}

/* The index goes by path, so it serves for another folder too. The watches do not. */
static void find_workspace(void)
{
	static unsigned generation = UINT_MAX;

	workspace = folder_find(false);
	if (generation != folder_generation()) {
		generation = folder_generation();
		changes_rest();
		is_in_memory = is_on_tmpfs(workspace);
	}
	if (reads_contents && getcwd(prefix, PATH_MAX) && prefix[1])
		memcpy(strchr(prefix, '\0'), "/", 2);
}

static void look(bool wanted)
{
	auto_arena struct arena arena = {};
	string_list paths = {};

	find_workspace();
	advance_clock(CLOCK_REALTIME_COARSE);
	if (notifier >= 0 || (reads_contents && !is_in_memory))
		paths = find_files_in_use(&arena);
	if (notifier >= 0 && look_where_told(&arena, paths)) {
		last_look = now;
	} else if (wanted || !can_put_off()) {
		look_everywhere();
		last_look = now;
	} else {
		changes_rest();
		is_stale = true;
	}
	string_set_release(&in_use);
	string_set_release(&just_closed);
}

int64_t changes_look(bool last, bool wanted)
{
	is_last_look = last;
	if (wanted || !is_stale)
		look(wanted);
	/* So that all that has happened so far will be dated before this moment. */
	if (is_stale)
		advance_clock(CLOCK_REALTIME);
	return now;
}

int64_t changes_begin(bool is_inside, bool wanted)
{
	bool is_first = !has_begun;

	if (is_first) {
		has_begun = true;
		reads_contents = is_inside;
		is_stale = true;
	}
	if (is_first || (is_stale && wanted))
		look(wanted);
	return now;
}

void changes_accept(const char *path)
{
	if (!has_begun)
		return;
	find_workspace();
	/* gVisor's inotify hears nothing of the folders that the host makes. */
	for (const char *slash = path; notifier >= 0 && (slash = strchr(slash, '/')); slash++) {
		auto_free char *folder = strndup(path, slash - path);
		watch_folder(folder);
	}
	if (*path_last(path))
		look_at(path, 0);
}

struct gathering {
	struct arena *arena;
	int64_t moment;
	entry_list entries;
};

static void gather(const void *node, VISIT order, void *context)
{
	const struct known *known = *(struct known *const *)node;
	struct gathering *gathering = context;

	if ((order != postorder && order != leaf) || known->changed_at <= gathering->moment ||
	    gathering->entries.count > MAX_ENTRIES + MAX_DEPTH || is_draft(known->path))
		return;
	struct tree_entry *entry = array_push(gathering->arena, &gathering->entries);
	*entry = known->entry;
	entry->path = arena_string(gathering->arena, known->path);
	if (gathering->entries.count > MAX_ENTRIES + MAX_DEPTH)
		*entry = (struct tree_entry){".", ENTRY_TOO_MANY};
}

entry_list changes_since(struct arena *arena, int64_t moment)
{
	struct gathering gathering = {arena, moment};

	if (last_change > moment)
		twalk_r(known_entries, gather, &gathering);
	return gathering.entries;
}
