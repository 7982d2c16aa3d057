/* The id mappings of a user namespace. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/linux/namespaces.h"

static int run_mapper(struct arena *arena, const char *tool, pid_t pid, const oci_id_map *map,
		      struct error *err)
{
	struct program program = {.path = tool, .search_path = true, .deadline = NO_DEADLINE};

	*array_push(arena, &program.args) = tool;
	*array_push(arena, &program.args) = arena_printf(arena, "%d", pid);
	for_each(range, *map) {
		*array_push(arena, &program.args) = arena_printf(arena, "%u", range->container_id);
		*array_push(arena, &program.args) = arena_printf(arena, "%u", range->host_id);
		*array_push(arena, &program.args) = arena_printf(arena, "%u", range->size);
	}
	if (program_run(&program, err) < 0)
		return fail_within(err, "map ids other than the caller's own with %s", tool);
	return 0;
}

/* `kind` is "uid" or "gid". */
static int write_map(pid_t pid, const char *kind, const oci_id_map *map, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_buffer struct buffer lines = {};

	for_each(range, *map)
		buffer_printf(&lines, "%u %u %u\n", range->container_id, range->host_id,
			      range->size);
	int result = write_value_at(AT_FDCWD, arena_printf(&arena, "/proc/%d/%s_map", pid, kind),
				    buffer_text(&lines));
	if (result == -EPERM && geteuid() != 0)
		return run_mapper(&arena, arena_printf(&arena, "new%smap", kind), pid, map, err);
	return result < 0 ? fail(err, result, "write the %sMappings", kind) : 0;
}

int id_maps_write(pid_t pid, const oci_id_map *uids, const oci_id_map *gids, struct error *err)
{
	auto_arena struct arena arena = {};

	/* The kernel's price for letting an ordinary user map their own group. */
	if (geteuid() != 0 && gids->count == 1 && gids->items->size == 1 &&
	    gids->items->host_id == getegid()) {
		int result = write_value_at(
			AT_FDCWD, arena_printf(&arena, "/proc/%d/setgroups", pid), "deny");
		if (result < 0)
			return fail(err, result, "deny setgroups in the user namespace");
	}
	return write_map(pid, "uid", uids, err) ?: write_map(pid, "gid", gids, err);
}

int id_maps_make_namespace(const oci_id_map *uids, const oci_id_map *gids, struct error *err)
{
	auto_dismiss int holder = -1;
	pid_t parent = getpid(), pid = process_clone(CLONE_NEWUSER, -1, &holder);

	if (pid < 0)
		return fail(err, pid, "make a user namespace");
	if (pid == 0) {
		while (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
			pause();
		_exit(1);
	}
	return id_maps_write(pid, uids, gids, err) ?: namespace_open(pid, NAMESPACE_USER, err);
}
