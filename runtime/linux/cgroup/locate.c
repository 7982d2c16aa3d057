/* Where a container's cgroup goes, and the limits above it. */
#include <unistd.h>

#include "base/number.h"
#include "base/path.h"
#include "runtime/linux/cgroup/scope.h"
#include "spec/limit.h"

static const char *const layout_names[] = {"legacy", "hybrid", "unified", NULL};
static const struct schema layout_schema = SCHEMA_ENUM(layout_names);

STRUCT_SCHEMA(directory_schema, struct cgroup_directory) = {
	SCHEMA_FIELD(struct cgroup_directory, controllers, "controllers", schema_string,
		     SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct cgroup_directory, mount, "mount", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct cgroup_directory, path, "path", schema_string, SCHEMA_REQUIRED),
	{},
};

static const struct schema_field cgroup_fields[] = {
	SCHEMA_FIELD(struct cgroup, layout, "layout", layout_schema, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct cgroup, directories, "directories", SCHEMA_ARRAY(directory_schema)),
	SCHEMA_FIELD(struct cgroup, unit, "unit", schema_string),
	SCHEMA_FIELD(struct cgroup, slice, "slice", schema_string),
	SCHEMA_FIELD(struct cgroup, manager, "manager", schema_string),
	SCHEMA_FIELD(struct cgroup, mark, "mark", schema_string),
	SCHEMA_FIELD(struct cgroup, anchor, "anchor", schema_string),
	SCHEMA_FIELD(struct cgroup, rootless, "rootless", schema_bool),
	{},
};
const struct schema cgroup_schema = SCHEMA_STRUCT(struct cgroup, cgroup_fields);

const struct cgroup_directory *cgroup_find_v2(const struct cgroup *cgroup)
{
	for_each(directory, cgroup->directories)
		if (cgroup_is_v2(directory))
			return directory;
	return NULL;
}

const struct cgroup_directory *cgroup_find(const struct cgroup *cgroup, const char *controller)
{
	for_each(directory, cgroup->directories)
		if (cgroup_list_has(directory->controllers, controller))
			return directory;
	return cgroup_find_v2(cgroup);
}

static bool caller_can_make(struct arena *arena, const struct cgroup_directory *directory)
{
	const char *path = directory->path;

	while (faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) < 0)
		if (errno != ENOENT || !(path = cgroup_above(arena, directory, path)))
			return false;
	return !cgroup_is_v2(directory) ||
	       cgroup_can_move_to(arena, directory->mount, directory->path);
}

static int locate_folders(struct arena *arena, const cgroup_hierarchies *hierarchies,
			  const char *wanted, struct cgroup *cgroup, struct error *err)
{
	/* Cleaned on its own, so that no ".." climbs above where it starts. */
	const char *path = path_clean(arena, wanted);

	if (text_is(path, "/") || strchr(path, '\n'))
		return refuse(err, "linux.cgroupsPath: \"%s\" cannot be a container's own cgroup",
			      wanted);
	for_each(hierarchy, *hierarchies) {
		struct cgroup_directory directory = {hierarchy->controllers, hierarchy->mount};
		const char *base =
			wanted[0] == '/' ? hierarchy->mount : cgroup_folder_of(arena, hierarchy);
		/* On v2 the caller's own cgroup has processes, so it hands down no controller. */
		if (cgroup->layout == CGROUP_UNIFIED)
			base = cgroup_above(arena, &directory, base) ?: base;
		directory.path = arena_printf(arena, "%s%s", base, path);
		if (!cgroup->rootless || caller_can_make(arena, &directory))
			*array_push(arena, &cgroup->directories) = directory;
	}
	return 0;
}

/*
 * systemd takes back the controllers that none of its own units needs, and a limit goes with its
 * controller. The kernel does not let it while a cgroup in between is handing them down.
 */
static void add_anchor(struct arena *arena, struct cgroup *cgroup)
{
	if (cgroup->layout != CGROUP_UNIFIED || cgroup->directories.count == 0 ||
	    access("/run/systemd/system", F_OK) < 0)
		return;
	cgroup->anchor = cgroup->directories.items[0].path;
	cgroup->directories.items[0].path = arena_printf(arena, "%s/container", cgroup->anchor);
}

int cgroup_locate(struct arena *arena, const struct cgroup_request *request, struct cgroup *cgroup,
		  struct error *err)
{
	cgroup_hierarchies hierarchies = {};
	bool has_path = !text_is_empty(request->path);

	*cgroup = (struct cgroup){
		.rootless = request->rootless,
		.mark = has_path ? request->name : NULL,
	};
	if (cgroup_find_hierarchies(arena, &cgroup->layout, &hierarchies, err) < 0)
		return err->code;
	if (hierarchies.count == 0 && !request->rootless)
		return fail_saying(err, -ENOENT, "no cgroup hierarchy is mounted at " CGROUP_ROOT);
	/* On v1 a user's manager has no controller to give. */
	bool manager_can_help = !request->rootless || cgroup->layout == CGROUP_UNIFIED;
	if (request->systemd && manager_can_help)
		return scope_locate(arena, request, &hierarchies, cgroup, err);
	if (request->rootless && manager_can_help && request->wants_limits && !has_path &&
	    scope_locate(arena, request, &hierarchies, cgroup, err) == 0)
		return 0;
	if (has_path && !request->systemd)
		return locate_folders(arena, &hierarchies, request->path, cgroup, err);
	if (locate_folders(arena, &hierarchies, request->name, cgroup, err) < 0)
		return err->code;
	add_anchor(arena, cgroup);
	return 0;
}

static uint64_t millicpus_at(const struct cgroup_directory *directory, const char *path)
{
	optional_u64 quota = {}, period = {};
	char text[64], *rest = text;

	if (!cgroup_is_v2(directory)) {
		quota = cgroup_read_number(path, "cpu.cfs_quota_us");
		if (quota.set)
			period = cgroup_read_number(path, "cpu.cfs_period_us");
	} else if (cgroup_read(path, "cpu.max", text, sizeof(text)) == 0) {
		quota.set = parse_unsigned(strsep(&rest, " "), UINT64_MAX, &quota.value) == 0;
		period.set = rest && parse_unsigned(rest, UINT64_MAX, &period.value) == 0;
	}
	return quota.set && period.value ? quota.value * 1000 / period.value : 0;
}

void cgroup_parent_limits(const struct cgroup *cgroup, uint64_t *millicpus, uint64_t *memory)
{
	auto_arena struct arena arena = {};
	const struct cgroup_directory *at = cgroup_find(cgroup, "cpu");

	*millicpus = *memory = 0;
	for (const char *path = at ? at->path : NULL;
	     path && (path = cgroup_above(&arena, at, path));)
		*millicpus = limit_tighter(*millicpus, millicpus_at(at, path));
	at = cgroup_find(cgroup, "memory");
	for (const char *path = at ? at->path : NULL;
	     path && (path = cgroup_above(&arena, at, path));) {
		const char *file = cgroup_is_v2(at) ? "memory.max" : "memory.limit_in_bytes";
		uint64_t limit = cgroup_read_number(path, file).value;
		/* v1 has no word for "none", only a huge number. */
		if (limit < UINT64_C(1) << 62)
			*memory = limit_tighter(*memory, limit);
	}
}
