#include "sandbox/session/clone.h"

#include <limits.h>
#include <signal.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/linux/credentials.h"
#include "sandbox/ids.h"
#include "sandbox/root/own.h"
#include "sandbox/session/interpreter.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"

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
	auto_arena struct arena arena = {};
	/* Only a sandbox's config can have a disk, whatever a bundle calls its root. */
	bool has_disk = config->process && config->process->args.count &&
			text_is(config->process->args.items[0], SANDBOX_INIT) &&
			disk_of(&arena, config);

	if (!config->root.readonly && !has_disk)
		return refuse(err, "the copies would share a writable root; set root.readonly");
	for_each(mount, config->mounts)
		if (!stays_in_container(mount) && !is_read_only(mount) &&
		    !(has_disk && text_is(mount->destination, "/")))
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

static int supply_home(struct arena *arena, const struct clone_order *order,
		       struct create_request *create, struct error *err)
{
	const char *home = order->home;

	if (!disk_of(arena, create->config)) {
		if (!home)
			session_add_home(arena, create);
		return 0;
	}
	if (!home && home_make(arena, create, &home, err) < 0)
		return err->code;
	const char *disk = path_absolute(arena, home, DISK_NAME);
	const char *who = order->is_spare ? "a member of a pool"
					  : arena_printf(arena, "session %s", create->id);
	string_list replaced = {};

	if (order->home && order->disk) {
		*array_push(arena, &replaced) = disk;
		disk_list_mounts(arena, disk, &replaced);
	}
	if (leases_return(&replaced, err) < 0 ||
	    (order->disk && disk_copy(arena, order->disk, disk, who, false, err) < 0))
		return err->code;
	return disk_attach(arena, disk, create, err);
}

/* Even after a failure, `create` has leases to return. */
static int make_request(struct arena *arena, const struct blueprint *blueprint,
			const struct clone_order *order, struct create_request *create,
			struct error *err)
{
	struct oci_config *config = blueprint_copy_config(arena, blueprint->config);
	const char *cgroup = config->os.cgroups_path, *id = order->address.id;

	if (!text_is_empty(cgroup))
		config->os.cgroups_path = arena_printf(arena, "%s-%s", cgroup, id);
	if (!order->is_original)
		config->hostname = arena_printf(arena, "%.*s", HOST_NAME_MAX, id);
	*create = (struct create_request){order->address.root,
					  id,
					  blueprint->bundle,
					  config,
					  blueprint->profile,
					  .rootless = !caller_is_host_root(),
					  .systemd_cgroup = blueprint->systemd_cgroup,
					  .has_door = blueprint->has_door,
					  .own_approval = true,
					  .is_tightened = true};
	for_each(lease, order->leases)
		*array_push(arena, &create->leases) = *lease;
	if (sandbox_ids_renew(arena, create, err) < 0)
		return err->code;
	return blueprint->session ? supply_home(arena, order, create, err) : 0;
}

static const char *zygote_of(const struct clone_order *order)
{
	if (order->is_original || order->shares_nothing)
		return NULL;
	return order->zygote ?: order->image;
}

int clone_restore(struct arena *arena, const struct blueprint *blueprint,
		  const struct clone_order *order, struct session *clone, struct error *err)
{
	const struct restore_request request = {
		.criu = {.program = order->address.criu,
			 .image_path = order->image,
			 .zygote = zygote_of(order)},
		.is_spare = order->is_spare,
		.before_start = blueprint->session ? session_learn_host_name : NULL,
	};
	auto_close int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	const int *output = order->output ?: (const int[]){null, null};
	const struct launch_io io = {{null, output[0], output[1]}};
	auto_process struct launched_process init = NO_PROCESS;
	struct prepared_restore prepared;
	struct create_request create;

	if (make_request(arena, blueprint, order, &create, err) < 0 ||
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
	if (!order->is_original && !container_tier(&clone->container)->has_own_kernel)
		session_learn_host_name(&clone->container);
	if ((order->is_original || session_reseed(clone, err) == 0) &&
	    session_store(clone, &blueprint->origin, err) == 0)
		return 0;
	container_abandon(&clone->container);
	return err->code;
}

int clone_create(struct arena *arena, const struct blueprint *blueprint,
		 const struct clone_order *order, struct session *clone, struct error *err)
{
	struct container *container = &clone->container;
	struct prepared_container prepared;
	struct create_request create;
	int result = make_request(arena, blueprint, order, &create, err);

	/* It has this build's guest, whichever the session had. */
	create.has_door = true;
	if (result == 0 && disk_of(arena, create.config))
		result = own_root_mend(create.config, err);
	if (result < 0 || container_prepare(arena, &create, &prepared, err) < 0) {
		leases_return(&create.leases, &(struct error){});
		return err->code;
	}
	prepared.changes = blueprint->changes;
	if (sandbox_create(arena, &prepared, (struct launch_io){}, container, NULL, err) < 0)
		return err->code;
	clone->settings = *blueprint->session;
	if (!disk_of(arena, create.config))
		result = salvage_files(container, &prepared.plan, order->image, err);
	if (result < 0 || session_store(clone, &blueprint->origin, err) < 0) {
		container_abandon(container);
		return err->code;
	}
	if (caller_is_host_root())
		session_learn_host_name(container);
	return 0;
}

/* Whether a later try may bring the memory back. -EIO is also a CRIU that ends without a word. */
static bool may_pass(const struct saved_session *saved, int code)
{
	static const int causes[] = {EAGAIN, EBUSY,  ECHILD, EDQUOT,	EEXIST, EMFILE,
				     ENFILE, ENOMEM, ENOSPC, ETIMEDOUT, EUSERS};

	for_each_in_array(cause, causes)
		if (code == -*cause)
			return true;
	return code == -EIO && saved_session_has_this_kernel(saved);
}

static int start_with_files(struct arena *arena, struct blueprint *blueprint,
			    const struct clone_order *order, struct session *clone,
			    struct error *err)
{
	auto_prepared_sandbox struct prepared_sandbox held = NO_PREPARED_SANDBOX;

	if (blueprint_renew(arena, blueprint, order->address.root, true, &held.root, err) < 0 ||
	    clone_create(arena, blueprint, order, clone, err) < 0)
		return err->code;
	if (container_start(&clone->container, err) == 0 &&
	    container_lock(&clone->container, LOCK_EXCLUSIVE, err) == 0)
		return 0;
	container_abandon(&clone->container);
	return err->code;
}

int clone_saved(struct arena *arena, struct saved_session *saved, const struct clone_order *order,
		struct session *clone, struct error *err)
{
	auto_prepared_sandbox struct prepared_sandbox held = NO_PREPARED_SANDBOX;
	struct blueprint blueprint = saved->blueprint;
	struct error reason;

	if (!order->image)
		return start_with_files(arena, &saved->blueprint, order, clone, err);
	if (blueprint_renew(arena, &blueprint, order->address.root, false, &held.root, err) < 0)
		return err->code;
	if (clone_restore(arena, &blueprint, order, clone, err) == 0)
		return 0;
	/* The processes are not given up for what only sharing may have caused. */
	if (!order->is_original && err->code == RESTORE_DOUBTFUL &&
	    !tiers[blueprint.profile->isolation]->has_own_kernel) {
		struct clone_order plain = *order;
		plain.shares_nothing = true;
		if (clone_restore(arena, &blueprint, &plain, clone, err) == 0) {
			warning("session %s shares no memory with other copies", order->address.id);
			return 0;
		}
	}
	criu_forget_log(err);
	/* A program that is missing can be installed, and an original has only this one chance. */
	if (may_pass(saved, err->code) || (order->is_original && err->code == -ENOENT))
		return err->code;
	reason = *err;
	if (start_with_files(arena, &saved->blueprint, order, clone, err) < 0)
		return text_is(err->message, reason.message)
			       ? err->code
			       : fail_within(err, "%.500s; and with its files alone",
					     reason.message);
	warning("session %s has its files, but not its processes: %s", order->address.id,
		reason.message);
	return 0;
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
