/* The watch tool. As a job, it misses nothing while nobody reads, or the session is being copied.
 */
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/guest/files/tool.h"
#include "sandbox/workspace/workspace.h"

#define EVENTS (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF)

struct watcher {
	const char *top;
	bool is_recursive, with_entries;
	int inotify;
	/* Each watched folder, relative to the top and with a final slash. */
	ARRAY(struct watched {
		int number;
		char *name;
	})
	folders;
	struct arena arena;
	/* Of the last move of a draft: see tool_write(). */
	uint32_t draft_cookie;
};

static int tell(const struct watcher *watcher, enum file_change change, const char *name)
{
	auto_packet struct packet event = {FILE_EVENT};
	auto_arena struct arena arena = {};

	packet_add_text(&event, FILE_NAME, name);
	packet_add_number(&event, FILE_CHANGE, change);
	if (watcher->with_entries && change != CHANGE_REMOVE && change != CHANGE_RENAME)
		tool_describe(path_clean(&arena, path_absolute(&arena, watcher->top, name)),
			      &event);
	return tool_send(&event);
}

static struct watched *find_folder(struct watcher *watcher, int number)
{
	for_each(folder, watcher->folders)
		if (folder->number == number)
			return folder;
	return NULL;
}

/* What a new folder holds by now has made no event, so it is told of here. */
static int add_folder(struct watcher *watcher, const char *name, bool is_new)
{
	auto_arena struct arena arena = {};
	const char *path = arena_printf(&arena, "%s/%s", watcher->top, name);
	int number = or_errno(inotify_add_watch(watcher->inotify, path, EVENTS | IN_ONLYDIR));

	if (number < 0)
		return !*name || number == -ENOSPC ? number : 0;
	struct watched *folder =
		find_folder(watcher, number) ?: array_push(&watcher->arena, &watcher->folders);
	free(folder->name);
	*folder = (struct watched){number, strdup(name)};
	if (!folder->name)
		return -ENOMEM;
	auto_closedir DIR *listing = watcher->is_recursive ? opendir(path) : NULL;
	int result = 0;
	for (struct dirent *entry; result == 0 && listing && (entry = next_entry(listing));) {
		const char *inner = arena_printf(&arena, "%s%s", name, entry->d_name);
		if (is_new && !is_draft(inner))
			result = tell(watcher, CHANGE_CREATE, inner);
		if (result == 0 && entry->d_type == DT_DIR)
			result = add_folder(watcher, arena_printf(&arena, "%s/", inner), is_new);
	}
	return result;
}

static void forget(struct watcher *watcher, struct watched *folder)
{
	struct watched *last = &watcher->folders.items[--watcher->folders.count];

	free(folder->name);
	*folder = *last;
	last->name = NULL;
}

static int take_event(struct watcher *watcher, const struct inotify_event *event)
{
	struct watched *folder = find_folder(watcher, event->wd);
	auto_arena struct arena arena = {};

	if (event->mask & IN_Q_OVERFLOW)
		return -EOVERFLOW;
	if (folder && !*folder->name && event->mask & IN_DELETE_SELF)
		return -ENOENT;
	if (folder && event->mask & IN_IGNORED)
		forget(watcher, folder);
	if (!folder || !event->len)
		return 0;
	if (is_draft(event->name)) {
		watcher->draft_cookie = event->cookie ?: watcher->draft_cookie;
		return 0;
	}
	const char *name = arena_printf(&arena, "%s%s", folder->name, event->name);
	if (event->mask & (IN_DELETE | IN_MOVED_FROM))
		return tell(watcher, event->mask & IN_DELETE ? CHANGE_REMOVE : CHANGE_RENAME, name);
	if (event->mask & (IN_MODIFY | IN_ATTRIB))
		return tell(watcher, event->mask & IN_MODIFY ? CHANGE_WRITE : CHANGE_CHMOD, name);
	int result = tell(watcher, CHANGE_CREATE, name);
	if (result == 0 && event->cookie && event->cookie == watcher->draft_cookie)
		result = tell(watcher, CHANGE_WRITE, name);
	if (result == 0 && watcher->is_recursive && event->mask & IN_ISDIR)
		result = add_folder(watcher, arena_printf(&arena, "%s/", name), true);
	return result;
}

int watch_tool_run(const char *given, const char *flags)
{
	static _Alignas(struct inotify_event) char events[64 << 10];
	static struct watcher watcher;

	watcher.top = tool_path(&watcher.arena, given);
	watcher.is_recursive = strstr(flags, WATCH_RECURSIVE);
	watcher.with_entries = strstr(flags, WATCH_WITH_ENTRIES);
	watcher.inotify = or_errno(inotify_init1(IN_CLOEXEC));
	/* It would keep a folder that is removed from going. */
	int result = watcher.inotify < 0 ? watcher.inotify : or_errno(chdir("/"));
	result = result ?: add_folder(&watcher, "", false) ?: tool_send(&(struct packet){FILE_DONE});
	while (result == 0) {
		int size =
			or_errno(TEMP_FAILURE_RETRY(read(watcher.inotify, events, sizeof(events))));
		result = size < 0 ? size : 0;
		for (int at = 0; result == 0 && at < size;) {
			const struct inotify_event *event = (void *)(events + at);
			result = take_event(&watcher, event);
			at += (int)(sizeof(*event) + event->len);
		}
	}
	tool_send(&(struct packet){result});
	return 1;
}
