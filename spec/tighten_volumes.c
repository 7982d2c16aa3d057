/* What comes from the host's own tree: the root file system and the bind mounts. */
#include "spec/tightener.h"

static void refuse_path(struct tightener *t, const char *field, const char *asked,
			const struct host_path *path)
{
	static const char *const reasons[] = {
		[HOST_PATH_ROOT] = "it is or holds the host's root",
		[HOST_PATH_KERNEL] = "it is or holds a part of the host's /proc or /sys",
		[HOST_PATH_DEV] = "it is or holds a part of the host's /dev",
		[HOST_PATH_STATE] = "it is or holds runcage's state",
		[HOST_PATH_ENGINE_SOCKET] = "it is or holds the socket of an engine",
		[HOST_PATH_DEVICE] = "it is a device of the host beyond the standard ones",
		[HOST_PATH_DEVICE_FOLDER] = "it is a part of the host's /dev",
	};

	if (path->kind == HOST_PATH_NOT_FOUND) {
		note_bad_value(t, field, asked, strerror(path->error ? -path->error : ENOENT));
		return;
	}
	if (!text_is(asked, path->resolved))
		asked = arena_printf(t->arena, "%s (%s)", asked, path->resolved);
	note_refusal(t, field, asked, reasons[path->kind],
		     path->kind == HOST_PATH_DEVICE ? DEVICES_WAY_OUT : NULL);
}

void tighten_root(struct tightener *t)
{
	struct oci_root *root = &t->config->root;

	if (t->profile->hardened && t->facts->root.kind != HOST_PATH_ORDINARY)
		refuse_path(t, "root.path", root->path, &t->facts->root);
	else if (t->profile->hardened)
		root->path = t->facts->root.resolved;
	if (t->profile->readonly_root && !root->readonly) {
		root->readonly = true;
		note_change(t, "root.readonly", "false", "true",
			    "the workload must not change its image");
	}
}

bool is_service_account_token(const struct oci_mount *mount)
{
	const char *below_var = text_after(mount->destination, "/var");

	if (path_is_within(below_var ? below_var : mount->destination,
			   "/run/secrets/kubernetes.io"))
		return true;
	return mount->source && strstr(mount->source, "/kubernetes.io~projected/kube-api-access-");
}

/* In a user namespace a config binds these, because it cannot be sure of mounting its own. */
static bool replace_rootless_bind(struct tightener *t, struct oci_mount *mount,
				  const struct host_path *source)
{
	bool is_sys = text_is(mount->destination, "/sys");
	bool own_network = t->profile->network == NETWORK_NONE ||
			   config_makes_namespace(t->config, NAMESPACE_NETWORK);

	if (!t->facts->rootless && !config_namespace(t->config, NAMESPACE_USER))
		return false;
	if (!text_is(source->resolved, mount->destination) ||
	    !(is_sys || text_is(mount->destination, "/sys/fs/cgroup")))
		return false;
	*mount = (struct oci_mount){mount->destination, "cgroup", "cgroup"};
	if (is_sys && own_network) {
		mount->type = mount->source = "sysfs";
	} else if (is_sys) {
		mount->type = "bind";
		mount->source = source->resolved;
		mount_add_options(t->arena, mount, "rbind");
	}
	for (int what = RESTRICT_WRITES; what <= RESTRICT_PROGRAMS; what++)
		mount_restrict(t->arena, mount, what);
	return true;
}

void tighten_bind(struct tightener *t, const char *field, struct oci_mount *mount,
		  const struct host_path *source)
{
	bool of_devices =
		source->kind == HOST_PATH_DEVICE_FOLDER ||
		(source->kind == HOST_PATH_DEVICE && device_is_permitted(t, source->device));

	if (source->kind == HOST_PATH_KERNEL && replace_rootless_bind(t, mount, source))
		return;
	if (source->kind != HOST_PATH_ORDINARY && !of_devices) {
		refuse_path(t, field, mount->source, source);
		return;
	}
	mount->source = source->resolved;
	mount_restrict(t->arena, mount, RESTRICT_SET_ID);
	if (!of_devices)
		mount_restrict(t->arena, mount, RESTRICT_DEVICES);
	/* Through a writable bind, the node's owner could chmod the host's. */
	if (source->kind == HOST_PATH_DEVICE || option_is_among(mount->destination, NAME_FILES))
		mount_restrict(t->arena, mount, RESTRICT_WRITES);
}
