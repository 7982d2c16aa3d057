#include "sandbox/session/clone.h"

#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/linux/namespaces.h"
#include "sandbox/config.h"
#include "spec/hosts_file.h"

#define HOSTS_PATH "/etc/hosts"
/* Beside the writable folders, where the workload can change nothing. */
#define OWN_COPY "hosts"

static int open_inside(const struct container *container, const char *path, int flags)
{
	return open_resolving(
		AT_FDCWD,
		arena_printf(container->arena, "%s%s", container_tier(container)->root, path),
		flags, RESOLVE_NO_SYMLINKS);
}

/* A copy of a copy has the file mounted already. It keeps the earlier names, which may be in use.
 */
static int add_name(const void *context, struct error *err)
{
	const struct container *container = context;
	const struct oci_config *config = container->config;
	const char *name = config->hostname;
	const struct mount_attributes sealed = {MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID |
						MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC};
	auto_close int holder = open_inside(container, SCRATCH_HOLDER, O_PATH);
	auto_close int shown = open_inside(container, HOSTS_PATH, O_RDONLY);
	auto_close int space = mount_clone(holder, false);
	auto_buffer struct buffer text = {};
	int result = space < 0 ? space : shown < 0 ? shown : 0;

	result = result
			 ?: mount_set_attributes(
				    space, (struct mount_attributes){0, MOUNT_ATTR_RDONLY}, false);
	/* The writable space takes only files whose owner has an id inside. */
	setfsgid(plan_host_id(&config->os.gid_mappings, 0));
	setfsuid(plan_host_id(&config->os.uid_mappings, 0));
	bool is_new = faccessat(space, OWN_COPY, F_OK, 0) < 0;
	if (result == 0 && is_new)
		result = read_all(shown, HOSTS_FILE_MAX_BYTES, &text);
	if (!text_is(name, SANDBOX_HOST_NAME))
		buffer_printf(&text, "127.0.0.1\t%s\n", name);
	auto_close int copy =
		result ?: open_at(space, OWN_COPY, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW);
	result = copy < 0 ? copy : write_all(copy, text.bytes, text.size);
	if (result == 0 && is_new) {
		auto_close int source = open_at(holder, OWN_COPY, O_PATH);
		auto_close int tree = mount_clone(source, false);
		result = or_errno(fchmod(copy, 0644)) ?: tree < 0 ? tree : 0;
		result = result ?: mount_set_attributes(tree, sealed, false) ?: mount_attach(tree, shown);
	}
	if (result < 0 && is_new)
		unlinkat(space, OWN_COPY, 0);
	return result < 0 ? fail(err, result, "add its host name to " HOSTS_PATH) : 0;
}

void session_learn_host_name(const struct container *container)
{
	struct error err;

	/* The operator's own file stays as it is. */
	for_each(mount, container->config->mounts)
		if (path_is_within(HOSTS_PATH, mount->destination))
			return;
	auto_close int init = process_open(&container->record.init);
	if (run_in_namespaces(init, CLONE_NEWNS, add_name, container, &err) < 0)
		warning("session %s: %s", container->id, err.message);
}
