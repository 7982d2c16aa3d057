/* The namespaces, and the fields that reach past them to the host. */
#include "spec/tightener.h"

static const char *namespace_field(struct tightener *t, enum oci_namespace_type type)
{
	return arena_printf(t->arena, "linux.namespaces[%s]", oci_namespace_names[type]);
}

/* What the config asks for, in words, if that is the host's namespace; or else NULL. */
static const char *hosts_namespace(struct tightener *t, enum oci_namespace_type type)
{
	const struct oci_namespace *entry = config_namespace(t->config, type);
	const char *name = oci_namespace_names[type];

	if (!entry)
		return arena_printf(t->arena, "the host's %s namespace", name);
	if (entry->path && t->facts->joins_hosts[type])
		return arena_printf(t->arena, "the host's %s namespace (%s)", name, entry->path);
	return NULL;
}

static void refuse_hosts(struct tightener *t, enum oci_namespace_type type, const char *reason)
{
	const char *asked = hosts_namespace(t, type);

	if (asked)
		note_refusal(t, namespace_field(t, type), asked, reason, NULL);
}

static void replace_hosts(struct tightener *t, enum oci_namespace_type type, const char *reason)
{
	struct oci_namespace *entry = config_namespace(t->config, type);
	const char *asked = hosts_namespace(t, type);

	if (!asked)
		return;
	if (!entry)
		entry = array_push(t->arena, &t->config->os.namespaces);
	*entry = (struct oci_namespace){type};
	note_change(t, namespace_field(t, type), asked, "a new one", reason);
}

static void keep_to_loopback(struct tightener *t)
{
	static const char reason[] = "the network is loopback only";
	const struct oci_namespace *entry = config_namespace(t->config, NAMESPACE_NETWORK);

	/* Only the launcher, which holds the namespace open, can tell who made it. */
	if (entry && entry->path)
		note_change(t, namespace_field(t, NAMESPACE_NETWORK), entry->path,
			    "a new one, unless runcage made that one for a loopback-only container",
			    reason);
	else
		replace_hosts(t, NAMESPACE_NETWORK, reason);
}

void tighten_namespaces(struct tightener *t)
{
	const struct oci_namespace *mounts = config_namespace(t->config, NAMESPACE_MOUNT);
	bool changes_mounts = t->profile->hardened || t->profile->readonly_root ||
			      t->profile->writable_paths.count > 0;

	if (t->profile->network == NETWORK_NONE)
		keep_to_loopback(t);
	else if (t->profile->hardened)
		refuse_hosts(t, NAMESPACE_NETWORK,
			     "it reaches the services that listen only on the host");

	if (changes_mounts && mounts && mounts->path)
		note_refusal(t, namespace_field(t, NAMESPACE_MOUNT),
			     arena_printf(t->arena, "the mount namespace %s", mounts->path),
			     "the mounts of a joined namespace cannot be held to the profile",
			     NULL);
	else if (changes_mounts)
		refuse_hosts(t, NAMESPACE_MOUNT, "it holds the host's files");

	if (!t->profile->hardened)
		return;
	refuse_hosts(t, NAMESPACE_PID, "it lets the workload see and signal the host's processes");
	refuse_hosts(t, NAMESPACE_IPC, "it holds the host's shared memory and message queues");
	replace_hosts(t, NAMESPACE_UTS, "the host's name is not the container's to set");
	if (config_namespace(t->config, NAMESPACE_CGROUP))
		replace_hosts(t, NAMESPACE_CGROUP, "a cgroup mount in it would be the host's own");
}

/* Each key is known to have a namespace; here it must not be the host's. */
void tighten_sysctls(struct tightener *t)
{
	for_each(pair, t->config->os.sysctl) {
		enum oci_namespace_type type = sysctl_namespace(t->arena, pair->key);
		if (type == NAMESPACE_NETWORK && t->profile->network == NETWORK_NONE)
			continue;
		if (type == NAMESPACE_TYPES || hosts_namespace(t, type))
			note_bad_value(t, "linux.sysctl", pair->key, "it would change the host");
	}
}

void refuse_net_devices(struct tightener *t)
{
	if (!t->profile->hardened && t->profile->network != NETWORK_NONE)
		return;
	for_each(device, t->config->os.net_devices)
		note_refusal(t, "linux.netDevices", device->key,
			     "it takes an interface from the host", NULL);
}

void refuse_intel_rdt(struct tightener *t)
{
	if (t->config->os.intel_rdt)
		note_refusal(t, "linux.intelRdt", "a resctrl group",
			     "it divides the caches that the whole host shares", NULL);
}

void refuse_seccomp_listener(struct tightener *t)
{
	const struct oci_seccomp *seccomp = t->config->os.seccomp;

	if (seccomp && seccomp->listener_path)
		note_refusal(t, "linux.seccomp.listenerPath", seccomp->listener_path,
			     "a listener acts for the workload from outside the container", NULL);
}
