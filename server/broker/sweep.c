#include "server/broker/sweep.h"

#include <sys/file.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/title.h"
#include "base/worker.h"
#include "cli/output.h"
#include "sandbox/session/use.h"
#include "server/broker/worker.h"

/* For one whose sweep has failed or been killed, and for a folder that is being made. */
#define AGAIN_MS 10000
/* The wall clock may be set meanwhile. */
#define LONGEST_WAIT_MS 60000
/* In thousandths of a processor. */
#define MAX_IDLE_SHARE 20

static int64_t due_at(int dir, const char *file)
{
	struct stat about;

	return fstatat(dir, file, &about, 0) < 0 ? -1 : nanoseconds(about.st_mtim) / 1000000;
}

static void sweep_timeout(const struct server *server, const char *id)
{
	auto_arena struct arena arena = {};
	auto_entry struct entry entry = NO_ENTRY;
	struct error err;

	entry_open(&arena, server, id, &entry, &err);
	if (entry.dir < 0 || flock(entry.dir, LOCK_EX | LOCK_NB) < 0)
		return;
	int result = entry_read(&arena, &entry, &err);
	if (result == NO_SUCH_SANDBOX ||
	    (result == 0 && !entry_is_alive(&arena, server, &entry, NULL)))
		result = entry_remove(&arena, server, &entry, &err);
	else if (result == 0 && *id == SANDBOX_ID_MARK && !entry.is_paused &&
		 clock_wall_ms() >= entry.ends_at)
		result = sandbox_pause(&arena, server, &entry, entry.pauses_files_only, &err);
	else if (result == 0)
		result = entry_write(&arena, server, &entry, &err);
	if (result == 0)
		return;
	log_error(err.message);
	entry_set_due(entry.dir, ENTRY_FILE, clock_wall_ms() + LONGEST_WAIT_MS);
}

/* Or has been since sweep_idleness() began. */
static bool is_in_use(const struct entry *entry)
{
	auto_close int used = open_at(entry->dir, USED_FILE, O_RDWR);
	struct flock held = {F_WRLCK};

	return fcntl(used, F_GETLK, &held) < 0 || held.l_type != F_UNLCK ||
	       due_at(entry->dir, USED_FILE) != NEVER_MS;
}

/* Returns 1 if it is to be looked at again. */
static int pause_if_idle(struct arena *arena, const struct server *server,
			 const struct entry *entry, struct error *err)
{
	const struct session_address address = entry_address(server, entry->id);
	auto_session struct session session = NO_SESSION;
	struct container *container = &session.container;

	if (container_open(arena, address.root, address.id, UNLOCKED, container, err) < 0 ||
	    container_status(container) != STATUS_RUNNING ||
	    !container->record.cgroup.directories.count)
		return 0;
	if (is_in_use(entry) ||
	    cpu_share(container) > MAX_IDLE_SHARE + container_tier(container)->idle_share ||
	    flock(container->dir, LOCK_SH | LOCK_NB) < 0)
		return 1;
	if (container_lock(container, UNLOCKED, err) < 0 ||
	    container_status(container) != STATUS_RUNNING)
		return 1;
	int is_quiet = container_read_config(container, err) ?: session_is_quiet(&session, err);
	if (is_quiet <= 0 || flock(container->dir, LOCK_EX | LOCK_NB) < 0 || is_in_use(entry))
		return is_quiet < 0 ? is_quiet : 1;
	return container_lock(container, UNLOCKED, err)
		       ?: container_pause(container, PAUSE_AS_FITS, address.criu, err);
}

static void sweep_idleness(const struct server *server, const char *id)
{
	auto_arena struct arena arena = {};
	auto_entry struct entry entry = NO_ENTRY;
	struct error err;

	if (entry_open(&arena, server, id, &entry, &err) < 0)
		return;
	/* First, so that any use from now on shows, and has it looked at again. */
	entry_set_due(entry.dir, USED_FILE, NEVER_MS);
	int result = entry.idle_ms ? pause_if_idle(&arena, server, &entry, &err) : 0;
	if (result < 0 && faccessat(entry.dir, ENTRY_FILE, F_OK, 0) == 0)
		warning("%s", err.message);
	if (result != 0)
		entry_put_off_idleness(&entry);
}

struct chore {
	const struct server *server;
	const char *id;
	void (*run)(const struct server *server, const char *id);
};

static void be_sweeper(void *context, int parent)
{
	const struct chore *chore = context;

	(void)parent;
	title_set("runcage-sweep");
	setpgid(0, 0);
	chore->run(chore->server, chore->id);
}

/* `file` is put off first, so that one chore is not started twice. */
static void start(struct chore chore, pid_t places[SWEEPERS], int dir, const char *file,
		  int64_t put_off_to)
{
	struct worker worker;

	for (int i = 0; i < SWEEPERS; i++) {
		if (places[i])
			continue;
		entry_set_due(dir, file, put_off_to);
		if (worker_start(&(struct job){be_sweeper, &chore}, &worker, &(struct error){}) ==
		    0) {
			places[i] = worker.pid;
			close(worker.socket);
		}
		return;
	}
}

int64_t sweep_start_due(const struct server *server, struct sweepers *running)
{
	auto_arena struct arena arena = {};
	auto_close int all = open_at(AT_FDCWD, entry_path(&arena, server, ""), O_PATH);
	const string_list ids = entry_ids(&arena, server, 0, NULL);
	const int64_t now = clock_wall_ms();
	int64_t next = now + LONGEST_WAIT_MS;

	for_each(id, ids) {
		const char *file = arena_printf(&arena, "%s/" ENTRY_FILE, *id);
		const char *used = arena_printf(&arena, "%s/" USED_FILE, *id);
		int64_t ends_at = due_at(all, file), idle_at = due_at(all, used);
		bool is_whole = ends_at >= 0;
		if (!is_whole)
			ends_at = due_at(all, *id) + AGAIN_MS;
		if (ends_at <= now)
			start((struct chore){server, *id, sweep_timeout}, running->of_timeouts, all,
			      is_whole ? file : *id, is_whole ? now + AGAIN_MS : now);
		else if (is_whole && idle_at >= 0 && idle_at <= now)
			start((struct chore){server, *id, sweep_idleness}, running->of_idleness,
			      all, used, now + AGAIN_MS);
		next = MIN(next, MIN(ends_at > now ? ends_at : now + AGAIN_MS,
				     idle_at > now ? idle_at : now + AGAIN_MS));
	}
	return next - now;
}

bool sweep_hibernate(const struct server *server, size_t first, size_t step)
{
	auto_arena struct arena arena = {};
	string_list ids = entry_ids(&arena, server, SANDBOX_ID_MARK, NULL);
	bool is_all_done = true;

	string_list_sort(&ids);
	for (size_t i = first; i < ids.count; i += step) {
		const struct session_address address = entry_address(server, ids.items[i]);
		auto_container struct container container = NO_CONTAINER;
		auto_arena struct arena scratch = {};
		struct error err;
		if (container_open(&scratch, address.root, address.id, LOCK_EXCLUSIVE, &container,
				   &err) < 0 ||
		    container_is_hibernated(&container) ||
		    container_status(&container) == STATUS_STOPPED ||
		    container_pause(&container, PAUSE_BY_HIBERNATING, address.criu, &err) == 0)
			continue;
		log_error(err.message);
		is_all_done = false;
	}
	return is_all_done;
}
