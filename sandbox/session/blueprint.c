#include "sandbox/session/blueprint.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "sandbox/root/mounts.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"

#define SAVED_SESSION_VERSION 1

static const struct schema config_pointer = SCHEMA_POINTER(oci_config_schema);
static const struct schema profile_pointer = SCHEMA_POINTER(stored_profile_schema);
static const struct schema session_pointer = SCHEMA_POINTER(session_settings_schema);

#define FIELD(...) SCHEMA_FIELD(struct blueprint, __VA_ARGS__)
static const struct schema_field fields[] = {
	FIELD(bundle, "bundle", schema_string, SCHEMA_REQUIRED),
	FIELD(systemd_cgroup, "systemdCgroup", schema_bool),
	FIELD(config, "config", config_pointer, SCHEMA_REQUIRED),
	FIELD(profile, "profile", profile_pointer, SCHEMA_REQUIRED),
	FIELD(has_door, "hasDoor", schema_bool),
	FIELD(changes, "changes", change_list_schema),
	FIELD(session, "session", session_pointer),
	FIELD(origin.profile, "chosenProfile", profile_pointer),
	FIELD(origin.rootfs, "rootfs", schema_string),
	FIELD(origin.binds, "rootBinds", schema_string_map),
	FIELD(origin.account, "account", schema_string),
	{},
};
const struct schema blueprint_schema = SCHEMA_STRUCT(struct blueprint, fields);

#define SAVED(...) SCHEMA_FIELD(struct saved_session, __VA_ARGS__)
STRUCT_SCHEMA(saved_schema, struct saved_session) = {
	SAVED(version, "version", schema_u32, SCHEMA_REQUIRED),
	SAVED(id, "id", schema_string, SCHEMA_REQUIRED),
	SAVED(created, "created", schema_string, SCHEMA_REQUIRED),
	SAVED(kernel, "kernel", schema_string),
	SAVED(blueprint, "blueprint", blueprint_schema, SCHEMA_REQUIRED),
	{},
};

struct oci_config *blueprint_copy_config(struct arena *arena, const struct oci_config *original)
{
	struct oci_config *config = arena_new(arena, struct oci_config);

	*config = *original;
	memset(&config->mounts, 0, sizeof(config->mounts));
	for_each(mount, original->mounts)
		*array_push(arena, &config->mounts) = *mount;
	return config;
}

int blueprint_take(struct container *container, const struct session_settings *settings,
		   struct blueprint *blueprint, struct error *err)
{
	struct arena *arena = container->arena;
	const char *home = home_of(&container->record.leases);
	struct saved_session saved;

	if (container_read_config(container, err) < 0)
		return err->code;
	*blueprint = (struct blueprint){container->record.bundle, container->record.systemd_cgroup,
					blueprint_copy_config(arena, container->config),
					container->profile, container->record.has_door};
	name_files_undo_redirect(container, blueprint->config);
	if (settings) {
		blueprint->session = arena_new(arena, struct session_settings);
		*blueprint->session = *settings;
		blueprint->session->ends_at.set = false;
		blueprint->session->output = NULL;
	}
	if (home && saved_session_read(arena, home, &saved, &(struct error){}) == 0)
		blueprint->origin = saved.blueprint.origin;
	return container_read_changes(container, &blueprint->changes, err);
}

static mount_point_list points_of(struct arena *arena, const struct blueprint *blueprint)
{
	mount_point_list points = {};

	for_each(mount, blueprint->config->mounts) {
		bool is_bind = mount_is_bind(mount);
		struct stat source;

		if (is_bind && text_is(string_map_get(&blueprint->origin.binds, mount->destination),
				       mount->source))
			continue;
		*array_push(arena, &points) = (struct mount_point){
			mount->destination,
			.is_file = is_bind && stat(mount->source, &source) == 0 &&
				   !S_ISDIR(source.st_mode),
			.follows_links = is_bind,
			.copies_up = string_list_has(&mount->options, "tmpcopyup"),
		};
	}
	return points;
}

/* `present` is NULL for a root of its own, which has no place for a new mount. */
static void rebind(struct arena *arena, struct blueprint *blueprint, const string_map *present)
{
	const string_map earlier = blueprint->origin.binds;
	struct oci_config *config = blueprint->config;
	struct sandbox_mounts added = {};
	size_t kept = 0;

	for_each(mount, config->mounts) {
		const char *place = mount->destination;
		bool is_gone = mount_is_bind(mount) &&
			       text_is(string_map_get(&earlier, place), mount->source) &&
			       (present ? !string_map_get(present, place)
					: access(mount->source, F_OK) < 0);
		if (!is_gone)
			config->mounts.items[kept++] = *mount;
	}
	config->mounts.count = kept;
	if (!present)
		return;
	for_each(bind, *present)
		if (!string_map_get(&earlier, bind->key))
			*array_push(arena, &added.binds) = *bind;
	sandbox_mounts_add_own(arena, config, &added);
	blueprint->origin.binds = *present;
}

static bool has_hosts_programs(const struct oci_config *config)
{
	for_each(mount, config->mounts)
		if (text_is(mount->destination, "/usr") && text_is(mount->source, "/usr"))
			return true;
	return false;
}

int blueprint_renew(struct arena *arena, struct blueprint *blueprint, const char *state_root,
		    bool rebinds, struct sandbox_root *root, struct error *err)
{
	struct oci_config *config = blueprint_copy_config(arena, blueprint->config);
	bool is_shared = !disk_of(arena, config);

	blueprint->config = config;
	/* Saved memory needs the very init that it had, which an upgrade leaves in place. */
	for_each(mount, config->mounts)
		if (text_is(mount->destination, SANDBOX_INIT) &&
		    (rebinds || access(mount->source, X_OK) < 0) &&
		    companion_find(arena, INIT_NAME, &mount->source, err) < 0)
			return err->code;
	/* Nothing says which of its mounts are the root's, or where they are from. */
	if (is_shared && !blueprint->origin.binds.count && !blueprint->origin.rootfs) {
		if (access(config->root.path, F_OK) == 0)
			return 0;
		if (!has_hosts_programs(config))
			return fail_saying(
				err, -ENOENT,
				"its root is gone, and nothing says which --rootfs it had");
	}
	if (is_shared) {
		const mount_point_list points = points_of(arena, blueprint);
		if (sandbox_root_open(arena, state_root, blueprint->origin.rootfs,
				      blueprint->origin.account, &points, root, err) < 0)
			return err->code;
		blueprint->bundle = config->root.path = root->path;
	}
	if (rebinds)
		rebind(arena, blueprint, is_shared ? &root->binds : NULL);
	return 0;
}

int saved_session_read(struct arena *arena, const char *folder, struct saved_session *saved,
		       struct error *err)
{
	const char *path = path_absolute(arena, folder, SAVED_SESSION_FILE);

	*saved = (struct saved_session){};
	int result = schema_read_file(arena, AT_FDCWD, path, &saved_schema, saved, err);
	if (saved->version > SAVED_SESSION_VERSION)
		return fail_saying(err, -EPROTONOSUPPORT, "a newer runcage wrote %s, in format %u",
				   path, saved->version);
	if (result == 0 && (!saved->blueprint.session || !saved->blueprint.config->process))
		return refuse(err, "%s is damaged: it describes no session", path);
	return result;
}

int saved_session_write(struct arena *arena, const char *folder, struct saved_session saved,
			struct error *err)
{
	const char *path = path_absolute(arena, folder, SAVED_SESSION_FILE);
	struct utsname system;

	saved.version = SAVED_SESSION_VERSION;
	saved.kernel = uname(&system) == 0 ? system.release : NULL;
	int result = json_write_file(schema_encode(arena, &saved_schema, &saved), AT_FDCWD, path);
	return result < 0 ? fail(err, result, "write %s", path) : 0;
}

bool saved_session_has_this_kernel(const struct saved_session *saved)
{
	struct utsname system;

	return uname(&system) == 0 && text_is(system.release, saved->kernel);
}
