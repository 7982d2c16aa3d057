#include "runtime/state/follow.h"

#include <signal.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"

#define KILLED (128 + SIGKILL)
/* For an init whose parent was killed before it could tell. */
#define STATUS_UNKNOWN 255

void follower_close(struct follower *follower)
{
	close_fd(&follower->fd);
	close_fd(&follower->dir);
}

static int last_status(const struct follower *follower, const struct record *record)
{
	char text[8];
	uint64_t status;

	if (record->hibernation.parent.pid == 0)
		return KILLED;
	if (read_value_at(follower->dir, EXIT_STATUS_NAME, text, sizeof(text)) < 0)
		return KILLED;
	return parse_unsigned(text, UINT8_MAX, &status) < 0 ? STATUS_UNKNOWN : (int)status;
}

/* For a hibernated container whose holder was killed: only its record can tell of a change. */
static int watch_record(struct arena *arena, int dir)
{
	auto_close int fd = or_errno(inotify_init1(IN_CLOEXEC));

	if (fd >= 0 && inotify_add_watch(fd, arena_printf(arena, "/proc/self/fd/%d", dir),
					 IN_MOVED_TO | IN_CREATE | IN_DELETE) < 0)
		return or_errno(-1);
	return take_fd(&fd);
}

/* What becomes readable at the next change, or -ESRCH if the container has ended. */
static int open_next(struct arena *arena, int dir, const struct record *record)
{
	const struct hibernation *hibernation = &record->hibernation;
	int fd = process_open(hibernation->asleep ? &hibernation->holder : &hibernation->parent);

	if (fd != -ESRCH)
		return fd;
	return hibernation->asleep ? watch_record(arena, dir) : process_open(&record->init);
}

static bool is_same_phase(const struct record *one, const struct record *other)
{
	return one->hibernation.asleep == other->hibernation.asleep &&
	       one->hibernation.holder.pid == other->hibernation.holder.pid &&
	       one->hibernation.parent.pid == other->hibernation.parent.pid;
}

/* A phase is recorded before the last one's process ends, so an unchanged record is current. */
static int find_next(struct arena *arena, int dir, struct record *record, struct error *err)
{
	int result = record_read(arena, dir, record, err);

	while (result == 0) {
		const struct record before = *record;
		auto_close int next = open_next(arena, dir, &before);
		result = record_read(arena, dir, record, err);
		if (result == 0 && is_same_phase(&before, record))
			return next < 0 ? fail(err, next, "follow the container") : take_fd(&next);
	}
	return result;
}

int follower_advance(struct follower *follower, struct error *err)
{
	auto_arena struct arena arena = {};
	struct record record = {};
	auto_close int next = find_next(&arena, follower->dir, &record, err);

	if (next < 0 && next != -ESRCH && next != -ENOENT)
		return next;
	close_fd(&follower->fd);
	if (next < 0) {
		follower->state = FOLLOWED_ENDED;
		follower->exit_status = next == -ENOENT ? KILLED : last_status(follower, &record);
		return 0;
	}
	follower->fd = take_fd(&next);
	follower->state = record.hibernation.asleep ? FOLLOWED_HIBERNATED : FOLLOWED_RUNNING;
	follower->init = record.init;
	return 0;
}

int follower_begin(struct follower *follower, const char *root, const char *id, int exit_status,
		   struct error *err)
{
	auto_arena struct arena arena = {};

	*follower = (struct follower)NO_FOLLOWER;
	follower->state = FOLLOWED_ENDED;
	follower->exit_status = exit_status;
	if (exit_status != KILLED)
		return 0;
	follower->dir =
		open_at(AT_FDCWD, arena_printf(&arena, "%s/%s", root, id), O_PATH | O_DIRECTORY);
	if (follower->dir < 0)
		return follower->dir == -ENOENT
			       ? 0
			       : fail(err, follower->dir, "follow container %s", id);
	return follower_advance(follower, err);
}
