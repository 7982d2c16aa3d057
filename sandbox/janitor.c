#include "sandbox/janitor.h"

#include "base/guard.h"
#include "runtime/lifecycle/lifecycle.h"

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
}

int janitor_start(const char *root, const char *id, struct janitor *janitor, struct error *err)
{
	struct container meant = {.root = root, .id = id, .record.creator.pid = getpid()};
	/* So that whoever reads them to their end finds everything gone. */
	const struct fd_list outputs = {{STDOUT_FILENO, STDERR_FILENO}, 2};

	janitor->pidfd = guard_start(clean_up, &meant, &outputs, err);
	return janitor->pidfd < 0 ? janitor->pidfd : 0;
}

void janitor_dismiss(struct janitor *janitor)
{
	process_dismiss(&janitor->pidfd);
}
