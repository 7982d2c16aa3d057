#include "runtime/monitor/audit/root_watch.h"

#include <limits.h>
#include <stdio.h>
#include <sys/fanotify.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#define WATCHED_EVENTS \
	(FAN_CREATE | FAN_CLOSE_WRITE | FAN_ATTRIB | FAN_DELETE | FAN_MOVE | FAN_ONDIR)
#define DELETED " (deleted)"

static bool finds_by_handle(int top)
{
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
	} own = {.handle.handle_bytes = MAX_HANDLE_SZ};

	if (name_to_handle_at(top, "", &own.handle, &(int){0}, AT_EMPTY_PATH) < 0)
		return false;
	auto_close int found = open_by_handle_at(top, &own.handle, O_PATH | O_CLOEXEC);
	return found >= 0;
}

bool root_watch_open(struct root_watch *watch, int top)
{
	watch->top = open_at(top, ".", O_RDONLY | O_DIRECTORY);
	watch->fanotify =
		fanotify_init(FAN_REPORT_DFID_NAME | FAN_NONBLOCK | FAN_CLOEXEC, O_RDONLY);
	if (watch->top >= 0 && watch->fanotify >= 0 && finds_by_handle(watch->top) &&
	    fanotify_mark(watch->fanotify, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, WATCHED_EVENTS,
			  watch->top, NULL) == 0)
		return true;
	root_watch_close(watch);
	return false;
}

void root_watch_close(struct root_watch *watch)
{
	close_fd(&watch->fanotify);
	close_fd(&watch->top);
}

/* The kernel gives the path from the top of the container's own mount namespace. */
static int find_folder(const struct root_watch *watch, struct file_handle *handle,
		       char path[PATH_MAX])
{
	auto_close int folder = or_errno(open_by_handle_at(watch->top, handle, O_PATH | O_CLOEXEC));
	struct stat status;
	char link[32];

	if (folder < 0)
		return folder;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", folder);
	int size = or_errno(readlink(link, path, PATH_MAX - 1));
	if (size < 0 || fstat(folder, &status) < 0)
		return size < 0 ? size : or_errno(-1);
	path[size == 1 ? 0 : size] = '\0';
	char *remark = path + size - strlen(DELETED);
	if (status.st_nlink == 0 && size > (int)strlen(DELETED) && text_is(remark, DELETED))
		*remark = '\0';
	return 0;
}

static void take_event(const struct root_watch *watch, char *event, root_change_function *take,
		       void *context)
{
	struct fanotify_event_metadata head;
	char path[PATH_MAX];

	/* An event is aligned to four bytes only. */
	memcpy(&head, event, sizeof(head));
	struct fanotify_event_info_fid *info = (void *)(event + head.metadata_len);
	if (head.mask & FAN_Q_OVERFLOW)
		take(context, NULL, "", 0);
	if (head.event_len == head.metadata_len ||
	    info->hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME)
		return;
	struct file_handle *handle = (void *)info->handle;
	const char *name = (char *)handle->f_handle + handle->handle_bytes;
	int result = find_folder(watch, handle, path);

	/* The folder is gone by now, which has a line of its own. */
	if (result != -ESTALE && result != -ENOENT)
		take(context, result < 0 ? NULL : path, text_is(name, ".") ? "" : name, head.mask);
}

bool root_watch_advance(struct root_watch *watch, root_change_function *take, void *context)
{
	_Alignas(uint64_t) char events[16384];
	ssize_t size = watch->fanotify < 0 ? 0 : read(watch->fanotify, events, sizeof(events));

	/* Each starts with its size. */
	for (ssize_t at = 0; at < size; at += *(uint32_t *)(events + at))
		take_event(watch, events + at, take, context);
	return size > 0;
}
