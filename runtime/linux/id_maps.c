/* The id mappings of a user namespace. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/linux/namespaces.h"
#include "runtime/plan/plan.h"

/* The kernel's 340 lines fit. */
#define MAX_MAP_BYTES 16384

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

static _Noreturn void wait_for_dismissal(pid_t parent)
{
	while (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
		pause();
	_exit(1);
}

int id_maps_make_namespace(const oci_id_map *uids, const oci_id_map *gids, struct error *err)
{
	auto_dismiss int holder = -1;
	pid_t parent = getpid(), pid = process_clone(CLONE_NEWUSER, -1, &holder);

	if (pid < 0)
		return fail(err, pid, "make a user namespace");
	if (pid == 0)
		wait_for_dismissal(parent);
	return id_maps_write(pid, uids, gids, err) ?: namespace_open(pid, NAMESPACE_USER, err);
}

/* An overlay and CRIU make files of their own as the host's root, which needs an id for that. */
int id_maps_make_for_root(const struct oci_linux *os, struct error *err)
{
	auto_arena struct arena arena = {};
	oci_id_map uids = {os->uid_mappings.items, os->uid_mappings.count};
	oci_id_map gids = {os->gid_mappings.items, os->gid_mappings.count};

	*array_push(&arena, &uids) = (struct oci_id_mapping){LEASED_RANGE, 0, 1};
	*array_push(&arena, &gids) = (struct oci_id_mapping){LEASED_RANGE, 0, 1};
	return id_maps_make_namespace(&uids, &gids, err);
}

bool id_maps_are_equal(const oci_id_map *one, const oci_id_map *other)
{
	return one->count == other->count &&
	       (!one->count ||
		memcmp(one->items, other->items, one->count * sizeof(*one->items)) == 0);
}

static int read_map(struct arena *arena, pid_t pid, const char *kind, oci_id_map *map)
{
	auto_buffer struct buffer text = {};
	int result = read_file_at(AT_FDCWD, arena_printf(arena, "/proc/%d/%s_map", pid, kind),
				  MAX_MAP_BYTES, &text);

	for (char *rest = text.bytes; result >= 0 && rest && rest[strspn(rest, " \n")];) {
		uint32_t numbers[3];
		for_each_in_array(number, numbers)
			*number = strtoul(rest, &rest, 10);
		*array_push(arena, map) =
			(struct oci_id_mapping){numbers[0], numbers[1], numbers[2]};
	}
	return result < 0 ? result : 0;
}

/* The kernel shows them only for a process, so a child goes in. */
int id_maps_read(struct arena *arena, const char *path, oci_id_map *uids, oci_id_map *gids,
		 struct error *err)
{
	auto_close int namespace = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	auto_dismiss int visitor = -1;
	pid_t parent = getpid();
	int ends[2], result = -EIO;

	if (namespace < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, namespace < 0 ? namespace : -errno, "open the namespace %s", path);
	auto_close int answers = ends[0], answer = ends[1];
	pid_t pid = process_clone(0, -1, &visitor);
	if (pid == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		result = is_open_on(namespace, "/proc/self/ns/user")
				 ? 0
				 : or_errno(setns(namespace, CLONE_NEWUSER));
		write_all(answer, &result, sizeof(result));
		wait_for_dismissal(parent);
	}
	close_fd(&answer);
	if (pid < 0 || TEMP_FAILURE_RETRY(read(answers, &result, sizeof(result))) != sizeof(result))
		result = pid < 0 ? pid : -EIO;
	result = result ?: read_map(arena, pid, "uid", uids) ?: read_map(arena, pid, "gid", gids);
	return result < 0 ? fail(err, result, "read the mappings of the user namespace %s", path)
			  : 0;
}
