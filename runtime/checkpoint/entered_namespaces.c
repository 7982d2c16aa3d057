/*
 * CRIU makes a user namespace anew, and from there can enter no namespace that exists. So CRIU is
 * itself run in those that are to stay: it takes them for the host's, and the processes inherit
 * them.
 */
#include "runtime/checkpoint/entered_namespaces.h"

#include <linux/capability.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "runtime/checkpoint/obstacles/obstacles.h"
#include "runtime/linux/foreign.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/network.h"

static const struct {
	enum oci_namespace_type type;
	/* Those that count only in the user namespace that owns it. */
	uint64_t capabilities;
} enterable[] = {
	{NAMESPACE_NETWORK,
	 1ULL << CAP_NET_ADMIN | 1ULL << CAP_NET_RAW | 1ULL << CAP_NET_BIND_SERVICE},
	{NAMESPACE_IPC, 1ULL << CAP_IPC_OWNER | 1ULL << CAP_SYS_ADMIN},
	{NAMESPACE_UTS, 1ULL << CAP_SYS_ADMIN},
};

static bool is_owned(const struct subject *subject, int namespace)
{
	auto_close int owner = ioctl(namespace, NS_GET_USERNS);

	return is_open_on(owner,
			  arena_printf(subject->arena, "/proc/%d/ns/user", subject->dump->init));
}

/* A new one would have only a loopback, and an earlier release's monitor would not follow. */
static bool network_is_missed(const struct dump *dump)
{
	bool has_egress = dump->plan->profile->allow_hosts.count > 0 && !dump->namespace_owner;

	return dump->kept && (has_egress || dump->keeps_listeners ||
			      network_has_added_interface(dump->init) != 0);
}

/* Its stand-in gets the config's mappings. */
static int check_joined_users(const struct subject *subject, struct error *err)
{
	const struct oci_linux *os = &subject->dump->plan->config->os;
	oci_id_map uids = {}, gids = {};

	if (id_maps_read(subject->arena,
			 arena_printf(subject->arena, "/proc/%d/ns/user", subject->dump->init),
			 &uids, &gids, err) < 0)
		return err->code;
	if (!id_maps_are_equal(&uids, &os->uid_mappings) ||
	    !id_maps_are_equal(&gids, &os->gid_mappings))
		return refuse(
			err,
			"CRIU cannot restore into a user namespace that was joined by its path, and the config lacks its mappings");
	return 0;
}

int entered_namespaces_choose(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;
	const struct oci_config *config = dump->plan->config;
	uint32_t *entered = &subject->manifest->entered_namespaces;

	/* CRIU would write the image's host name and sysctls over those of the copy's own pod. */
	for_each(joined, config->os.namespaces)
		if (dump->options->moves && joined->path)
			*entered |= namespace_flag(joined->type) & (CLONE_NEWIPC | CLONE_NEWUTS);
	if (!config_namespace(config, NAMESPACE_USER))
		return 0;
	subject->manifest->joins_users = !config_makes_namespace(config, NAMESPACE_USER);
	if (subject->manifest->joins_users && check_joined_users(subject, err) < 0)
		return err->code;
	for_each_in_array(kind, enterable) {
		if (!config_namespace(config, kind->type))
			continue;
		auto_close int namespace = namespace_open(dump->init, kind->type, err);
		if (namespace < 0)
			return namespace;
		bool owned = is_owned(subject, namespace);
		if (owned && config_makes_namespace(config, kind->type) &&
		    (kind->type != NAMESPACE_NETWORK || !network_is_missed(dump)))
			continue;
		if (owned && dump->plan->process.capabilities.bounding & kind->capabilities &&
		    would_lose(
			    subject, err,
			    "CRIU cannot bring a user namespace back to its %s namespace with the capabilities that it has there",
			    oci_namespace_names[kind->type]) < 0)
			return err->code;
		*entered |= namespace_flag(kind->type);
	}
	return 0;
}

bool entered_namespaces_show(const struct subject *subject, const char *type)
{
	const struct plan *plan = subject->dump->plan;
	enum oci_namespace_type shown = foreign_namespace_of(type);

	if (shown == NAMESPACE_TYPES)
		return false;
	return config_namespace(plan->config, shown)
		       ? subject->manifest->entered_namespaces & namespace_flag(shown)
		       : plan->filesystem.needs_user_namespace;
}

int entered_namespaces_enter(const struct manifest *manifest, const int *namespaces,
			     struct error *err)
{
	for_each_in_array(kind, enterable) {
		int flag = (int)(manifest->entered_namespaces & namespace_flag(kind->type));
		const char *name = oci_namespace_names[kind->type];

		if (flag && namespaces[kind->type] < 0)
			return refuse(
				err, "the checkpoint joins a %s namespace, and the config does not",
				name);
		if (flag && setns(namespaces[kind->type], flag) < 0)
			return fail(err, -errno, "enter the %s namespace", name);
	}
	return 0;
}
