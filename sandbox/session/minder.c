/* The process that pauses an idle session and deletes an old one. It ends with the session. */
#include <signal.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/lifecycle/pause.h"
#include "runtime/state/notice.h"
#include "sandbox/session/background.h"
#include "sandbox/session/session.h"

/* Where the kernel cannot tell of changes. */
#define LOOK_EVERY_MS 1000
#define SHORTEST_IDLE_MS 20

struct minder {
	const struct session *session;
	const char *criu;
	/* Not its name, which may be another session's one day. */
	int dir;
};

static int64_t from_now(uint64_t milliseconds)
{
	return milliseconds ? clock_now_ms() + (int64_t)MIN(milliseconds, INT64_MAX / 2)
			    : NO_DEADLINE;
}

/* With a descriptor of its own, since a lock belongs to the descriptor. */
static int reopen(struct arena *arena, const struct minder *minder, struct container *container)
{
	const struct container *known = &minder->session->container;

	*container = (struct container){arena, known->root, known->id,
					open_at(minder->dir, ".", O_RDONLY | O_DIRECTORY)};
	return container_lock(container, UNLOCKED, &(struct error){});
}

static int warned_folder = -1;

static void leave_warning(const char *message)
{
	replace_file_at(warned_folder, SESSION_WARNING, message, strlen(message), 0600);
}

/*
 * In a child, since the lifetime may end while CRIU is at work. A call that is under way has the
 * lock, and so has the last such child.
 */
static void pause_unless_busy(const struct minder *minder)
{
	auto_arena struct arena arena = {};
	struct container container;
	struct error ignored;

	if (reopen(&arena, minder, &container) == 0 &&
	    container_status(&container) == STATUS_RUNNING &&
	    flock(container.dir, LOCK_EX | LOCK_NB) == 0 &&
	    container_lock(&container, LOCK_EXCLUSIVE, &ignored) == 0 && fork() == 0) {
		signal(SIGCHLD, SIG_DFL);
		warned_folder = minder->dir;
		warning_set_handler(leave_warning);
		container_pause(&container, PAUSE_AS_FITS, minder->criu, &ignored);
		container_close(&container);
		_exit(0);
	}
	/* Not container_close(), which would take the lock from the child. */
	close_fd(&container.dir);
}

static void end_session(const struct minder *minder)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error ignored;

	if (reopen(&arena, minder, &container) < 0)
		return;
	container_notify(&container, NOTICE_LIMIT, 0, "timeout", &ignored);
	container_kill(&container, SIGKILL, false, &ignored);
	if (container_lock(&container, LOCK_EXCLUSIVE, &ignored) == 0)
		container_destroy(&container, &ignored);
}

/* By dnotify, since a user has only 128 instances of inotify. */
static void mind(const void *context)
{
	const struct minder *minder = context;
	const struct session_settings *settings = &minder->session->settings;
	uint64_t idle =
		settings->idle_pause_ms ? MAX(settings->idle_pause_ms, SHORTEST_IDLE_MS) : 0;
	int64_t end_at = settings->ends_at.set ? settings->ends_at.value : NO_DEADLINE;
	int64_t pause_at = from_now(idle);
	struct stat used, last = {};
	sigset_t change;

	sigemptyset(&change);
	sigaddset(&change, SIGIO);
	sigprocmask(SIG_BLOCK, &change, NULL);
	signal(SIGCHLD, SIG_IGN);
	bool is_told =
		fcntl(minder->dir, F_NOTIFY, DN_ATTRIB | DN_MODIFY | DN_DELETE | DN_MULTISHOT) == 0;
	while (fstatat(minder->dir, SESSION_FILE, &used, 0) == 0 && clock_now_ms() < end_at) {
		bool was_used = memcmp(&used.st_mtim, &last.st_mtim, sizeof(used.st_mtim)) != 0;
		if (was_used || clock_now_ms() >= pause_at) {
			if (!was_used)
				pause_unless_busy(minder);
			pause_at = from_now(idle);
			last = used;
		}
		int wait = clock_timeout(
			MIN(MIN(end_at, pause_at), from_now(is_told ? 0 : LOOK_EVERY_MS)));
		sigtimedwait(&change, NULL,
			     wait < 0 ? NULL
				      : &(struct timespec){wait / 1000, wait % 1000 * 1000000L});
	}
	if (clock_now_ms() >= end_at)
		end_session(minder);
}

int session_begin_lifetime(struct session *session, struct error *err)
{
	struct session_settings *settings = &session->settings;

	if (!settings->lifetime_ms)
		return 0;
	set_optional(settings->ends_at, from_now(settings->lifetime_ms));
	return session_settings_write(&session->container, settings, err);
}

int session_start_minder(struct session *session, const char *criu, struct error *err)
{
	const struct session_settings *settings = &session->settings;

	if (!settings->idle_pause_ms && !settings->lifetime_ms)
		return 0;
	if (!settings->ends_at.set && session_begin_lifetime(session, err) < 0)
		return err->code;
	auto_close int dir = open_at(session->container.dir, ".", O_RDONLY | O_DIRECTORY);
	if (dir < 0)
		return fail(err, dir, "mind session %s", session->container.id);
	const struct minder minder = {session, criu, dir};
	return background_start(&(struct background){"runcage-minder", mind, &minder, &dir, 1},
				err);
}
