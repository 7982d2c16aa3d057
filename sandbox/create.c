/* Makes a sandbox's container, and sees that none is left half made. */
#include <inttypes.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/guard.h"
#include "sandbox/config.h"
#include "sandbox/ids.h"
#include "sandbox/storage/home.h"

static void clean_up(void *context)
{
	const struct container *meant = context;
	auto_arena struct arena arena = {};
	auto_container struct container found = NO_CONTAINER;
	struct error ignored;

	/* The maker may have been killed before it found that somebody else had taken the id. */
	if (container_open(&arena, meant->root, meant->id, UNLOCKED, &found, &ignored) < 0 ||
	    found.record.creator.pid == meant->record.creator.pid)
		container_delete(meant->root, meant->id, true, &ignored);
	homes_sweep_unfinished();
	id_leases_reclaim();
}

int sandbox_guard(const char *root, const char *id, struct error *err)
{
	struct container meant = {.root = root, .id = id, .record.creator.pid = getpid()};
	/* So that whoever reads them to their end finds everything gone. */
	const struct fd_list outputs = {{STDOUT_FILENO, STDERR_FILENO}, 2};

	return guard_start(clean_up, &meant, &outputs, err);
}

int sandbox_create(struct arena *arena, const struct prepared_container *prepared,
		   struct launch_io io, struct container *container, struct launched_process *init,
		   struct error *err)
{
	auto_close int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	auto_process struct launched_process unused = NO_PROCESS;

	if (null < 0) {
		leases_return(&prepared->request.leases, err);
		return fail(err, null, "open /dev/null");
	}
	io.streams[0] = io.streams[1] = io.streams[2] = null;
	io.door = prepared->request.has_door;
	return container_create(arena, prepared, &io, container, init ?: &unused, err);
}

const char *sandbox_new_id(struct arena *arena, const char *prefix)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_INSECURE) < 0)
		number = (uint64_t)gettid() << 40 ^ clock_now_ms();
	return arena_printf(arena, "%.40s-%016" PRIx64, prefix, number);
}
