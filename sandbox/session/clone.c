#include "sandbox/session/clone.h"

#include <limits.h>
#include <signal.h>

#include "base/file.h"
#include "runtime/state/name_files.h"
#include "sandbox/ids.h"
#include "sandbox/session/session.h"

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
	{},
};
const struct schema blueprint_schema = SCHEMA_STRUCT(struct blueprint, fields);

/* With a list of mounts of its own. */
static struct oci_config *copy_config(struct arena *arena, const struct oci_config *original)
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
	if (container_read_config(container, err) < 0)
		return err->code;
	*blueprint = (struct blueprint){container->record.bundle, container->record.systemd_cgroup,
					copy_config(container->arena, container->config),
					container->profile, container->record.has_door};
	name_files_undo_redirect(container, blueprint->config);
	if (settings) {
		blueprint->session = arena_new(container->arena, struct session_settings);
		*blueprint->session = *settings;
		blueprint->session->ends_at.set = false;
		blueprint->session->output = NULL;
	}
	return container_read_changes(container, &blueprint->changes, err);
}

/* The last word counts. */
static bool is_read_only(const struct oci_mount *mount)
{
	bool read_only = false;

	for_each(option, mount->options) {
		if (text_is(*option, "ro") || text_is(*option, "rro"))
			read_only = true;
		if (text_is(*option, "rw") || text_is(*option, "rrw"))
			read_only = false;
	}
	return read_only;
}

static bool stays_in_container(const struct oci_mount *mount)
{
	static const char *const types[] = {"tmpfs",  "proc",	"sysfs",  "devpts",
					    "mqueue", "cgroup", "cgroup2"};

	for_each_in_array(type, types)
		if (!mount_is_bind(mount) && text_is(mount->type, *type))
			return true;
	return false;
}

int clone_check_separable(const struct oci_config *config, struct error *err)
{
	static const enum oci_namespace_type own[] = {NAMESPACE_PID, NAMESPACE_MOUNT, NAMESPACE_IPC,
						      NAMESPACE_UTS, NAMESPACE_NETWORK};

	if (!config->root.readonly)
		return refuse(err, "the copies would share a writable root; set root.readonly");
	for_each(mount, config->mounts)
		if (!stays_in_container(mount) && !is_read_only(mount))
			return refuse(
				err,
				"the copies would share the writable mount on %s; make it read-only",
				mount->destination);
	for_each_in_array(type, own)
		if (!config_makes_namespace(config, *type))
			return refuse(
				err,
				"the copies would share a %s namespace; give linux.namespaces one with no path",
				oci_namespace_names[*type]);
	return 0;
}

struct create_request clone_request(struct arena *arena, const struct blueprint *blueprint,
				    const char *root, const char *id)
{
	struct oci_config *config = copy_config(arena, blueprint->config);
	const char *cgroup = blueprint->config->os.cgroups_path;

	if (!text_is_empty(cgroup))
		config->os.cgroups_path = arena_printf(arena, "%s-%s", cgroup, id);
	return (struct create_request){root,
				       id,
				       blueprint->bundle,
				       config,
				       blueprint->profile,
				       .systemd_cgroup = blueprint->systemd_cgroup,
				       .has_door = blueprint->has_door,
				       .own_approval = true,
				       .is_tightened = true};
}

int clone_restore(struct arena *arena, const struct blueprint *blueprint,
		  const struct clone_order *order, struct session *clone, struct error *err)
{
	const struct session_address *address = &order->address;
	struct create_request create = clone_request(arena, blueprint, address->root, address->id);
	const struct restore_request request = {
		.criu = {.program = address->criu, .image_path = order->image},
		.is_spare = order->is_spare,
	};
	auto_close int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	const int *output = order->output ?: (const int[]){null, null};
	const struct launch_io io = {{null, output[0], output[1]}};
	auto_process struct launched_process init = NO_PROCESS;
	struct prepared_restore prepared;

	create.config->hostname = arena_printf(arena, "%.*s", HOST_NAME_MAX, address->id);
	if (sandbox_ids_renew(arena, &create, err) < 0 ||
	    container_prepare_restore(arena, &create, &request, &prepared, err) < 0) {
		leases_return(&create.leases, &(struct error){});
		return err->code;
	}
	prepared.container.changes = blueprint->changes;
	if (container_restore(arena, &prepared, &io, &clone->container, &init, err) < 0)
		return err->code;
	if (!blueprint->session)
		return 0;
	clone->settings = *blueprint->session;
	session_learn_host_name(&clone->container);
	if (session_reseed(clone, err) == 0 &&
	    session_settings_write(&clone->container, &clone->settings, err) == 0)
		return 0;
	container_abandon(&clone->container);
	return err->code;
}

void container_abandon(struct container *container)
{
	struct error err;

	container_kill(container, SIGKILL, false, &err);
	int result = container_lock(container, LOCK_EXCLUSIVE, &err)
			     ?: container_destroy(container, &err);
	if (result < 0 && result != -ENOENT)
		warning("%s", err.message);
	container_close(container);
}
