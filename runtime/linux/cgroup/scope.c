#include "runtime/linux/cgroup/scope.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"

#define SYSTEM_MANAGER "/run/systemd/private"
#define SYSTEM_BUS "/run/dbus/system_bus_socket"

/* The caller's uid outside its user namespace, as in rootless Podman's, where it is 0 inside. */
static unsigned long outer_uid(struct arena *arena)
{
	char *rest = cgroup_read_text(arena, "/proc/self", "uid_map");
	unsigned long uid = geteuid();

	for (char *line; (line = strsep(&rest, "\n"));) {
		unsigned long inside = strtoul(line, &line, 10), outside = strtoul(line, &line, 10);
		if (uid >= inside && uid - inside < strtoul(line, NULL, 10))
			return outside + uid - inside;
	}
	return uid;
}

/* A manager's own socket comes first: it is quicker, and there even without a message bus. */
static const char *find_manager(struct arena *arena, const struct cgroup_request *request,
				bool *user_manager)
{
	const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
	string_list sockets = {};

	if (request->rootless) {
		if (!runtime || runtime[0] != '/')
			runtime = arena_printf(arena, "/run/user/%lu", outer_uid(arena));
		*array_push(arena, &sockets) = arena_printf(arena, "%s/systemd/private", runtime);
	}
	/* The root of a system container counts as rootless, and has a system manager. */
	if (request->systemd)
		*array_push(arena, &sockets) = SYSTEM_MANAGER;
	if (!request->rootless)
		*array_push(arena, &sockets) = SYSTEM_BUS;
	for_each(socket, sockets) {
		*user_manager = request->rootless && socket == sockets.items;
		if (faccessat(AT_FDCWD, *socket, W_OK, AT_EACCESS) == 0)
			return *socket;
	}
	return NULL;
}

int scope_locate(struct arena *arena, const struct cgroup_request *request,
		 const cgroup_hierarchies *hierarchies, struct cgroup *cgroup, struct error *err)
{
	auto_manager struct manager manager = {};
	struct scope_name name;
	bool user_manager;
	const char *top, *socket = find_manager(arena, request, &user_manager);

	if (!socket)
		return fail_saying(
			err, -ENOENT, "--systemd-cgroup: %s",
			request->rootless
				? "this user's systemd manager is not running; log in, or use loginctl enable-linger"
				: "systemd is not running on this host");
	if (scope_name_parse(arena, request, user_manager, &name, err) < 0 ||
	    manager_connect(socket, &manager, err) < 0 ||
	    manager_cgroup(arena, &manager, &top, err) < 0)
		return err->code;
	if (cgroup->layout == CGROUP_UNIFIED &&
	    access(arena_printf(arena, CGROUP_ROOT "%s", top), F_OK) < 0)
		return fail(err, -errno, "find systemd's cgroup %s", top);

	cgroup->unit = name.unit;
	cgroup->slice = name.slice;
	cgroup->manager = socket;
	for_each(hierarchy, *hierarchies) {
		const char *path = arena_printf(arena, "%s%s%s", hierarchy->mount, top, name.path);
		*array_push(arena, &cgroup->directories) = (struct cgroup_directory){
			hierarchy->controllers, hierarchy->mount, path_clean(arena, path)};
	}
	return 0;
}

static unit_properties basic_properties(struct arena *arena, const struct cgroup *cgroup, pid_t pid,
					const char *description)
{
	unit_properties basics = {};
	struct variant pids = {"au"};

	*array_push(arena, &pids.items) = (struct variant){"u", pid};
	properties_add(arena, &basics, "Description", (struct variant){"s", .text = description});
	properties_add(arena, &basics, "Slice", (struct variant){"s", .text = cgroup->slice});
	properties_add(arena, &basics, "PIDs", pids);
	properties_add(arena, &basics, "CollectMode",
		       (struct variant){"s", .text = "inactive-or-failed"});
	/* At shutdown it is for the engine to stop its containers. */
	properties_add(arena, &basics, "DefaultDependencies", (struct variant){"b", false});
	return basics;
}

/* Returns whether there were any. The cgroup gets their values all the same, until a reload. */
static bool drop_recent(unit_properties *properties)
{
	size_t kept = 0, before = properties->count;

	for (size_t i = 0; i < before; i++)
		if (!properties->items[i].recent)
			properties->items[kept++] = properties->items[i];
	properties->count = kept;
	return kept < before;
}

int scope_start(const struct cgroup *cgroup, const struct cgroup_setup *setup,
		const cgroup_settings *settings, const struct device_policy *devices,
		struct error *err)
{
	auto_arena struct arena arena = {};
	auto_manager struct manager manager = {};
	const struct cgroup_directory *devices_at = cgroup_find(cgroup, "devices");
	const struct cgroup_directory *v2 = cgroup_find_v2(cgroup);

	/* To systemd, 0 is the caller. */
	if (setup->pid <= 0)
		return refuse(err, "start %s: a scope needs a process", cgroup->unit);
	unit_properties properties =
		basic_properties(&arena, cgroup, setup->pid, "runcage container");
	properties_add(&arena, &properties, "Delegate", (struct variant){"b", true});
	properties_from_settings(&arena, settings, &properties);
	if (devices_at && !cgroup_is_v2(devices_at))
		properties_from_devices(&arena, devices,
					cgroup_read_text(&arena, "/proc", "devices") ?: "",
					&properties);
	if ((setup->annotations &&
	     properties_from_annotations(&arena, setup->annotations, &properties, err) < 0) ||
	    manager_connect(cgroup->manager, &manager, err) < 0)
		return err->code;

	int result = manager_start_unit(&manager, cgroup->unit, &properties, err);
	/* systemd has not noticed yet that an earlier scope of this name is empty. */
	if (result == -EEXIST) {
		if (cgroup_check_unused(cgroup, err) < 0 ||
		    manager_remove_unit(&manager, cgroup->unit, err) < 0)
			return err->code;
		result = manager_start_unit(&manager, cgroup->unit, &properties, err);
	}
	if (result < 0 && drop_recent(&properties))
		result = manager_start_unit(&manager, cgroup->unit, &properties, err);
	if (result < 0)
		return result;
	if (v2 && access(v2->path, F_OK) < 0)
		return fail(err, -errno, "find the cgroup of %s at %s", cgroup->unit, v2->path);
	return 0;
}

int scope_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_manager struct manager manager = {};
	unit_properties properties = {};

	properties_from_settings(&arena, settings, &properties);
	if (properties.count == 0)
		return 0;
	if (manager_connect(cgroup->manager, &manager, err) < 0)
		return err->code;
	int result = manager_change_unit(&manager, cgroup->unit, &properties, err);
	if (result < 0 && drop_recent(&properties))
		result = manager_change_unit(&manager, cgroup->unit, &properties, err);
	return result;
}

int scope_approach(const struct cgroup *cgroup, const char *role, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_manager struct manager manager = {};
	unit_properties properties = basic_properties(&arena, cgroup, getpid(),
						      arena_printf(&arena, "runcage %s", role));
	const char *unit = arena_printf(&arena, "runcage-%s-%d-%lld.scope", role, getpid(),
					(long long)clock_now_ms());

	if (manager_connect(cgroup->manager, &manager, err) < 0)
		return err->code;
	return manager_start_unit(&manager, unit, &properties, err);
}

int scope_stop(const struct cgroup *cgroup, struct error *err)
{
	auto_manager struct manager manager = {};
	int result = manager_connect(cgroup->manager, &manager, err);

	if (result == -ENOENT || result == -ECONNREFUSED)
		return 0;
	return result < 0 ? result : manager_remove_unit(&manager, cgroup->unit, err);
}
