/* The network of a guest. */
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include "runtime/linux/host_survey.h"
#include "runtime/tiers/gvisor/network/network.h"

#define HOSTS_NETWORK "the host's network (in a pod, hostNetwork)"
#define CORE_SYSCTLS "/proc/sys/net/core"

enum guest_network {
	/* gVisor's own stack: with its loopback alone, */
	GUEST_LOOPBACK,
	/* with a link to the relay too, */
	GUEST_EGRESS,
	/* or with the interfaces that an engine gave the container. */
	GUEST_INTERFACES,
	/* The host's sockets; see pod.c. */
	GUEST_SOCKETS,
};

/* Known only at the start, since an engine may add an interface after the create. */
static bool has_interface(void)
{
	struct ifaddrs *all;
	bool found = false;

	if (getifaddrs(&all) < 0)
		return true;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		found |= (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
	freeifaddrs(all);
	return found;
}

static bool is_linked(const struct plan *plan)
{
	return plan->profile->allow_hosts.count && pod_role_of(plan->config) == NOT_IN_POD;
}

/* In the init. */
static enum guest_network network_of(const struct plan *plan)
{
	enum pod_role role = pod_role_of(plan->config);

	if (role != NOT_IN_POD)
		return role == POD_MEMBER ? GUEST_SOCKETS : GUEST_LOOPBACK;
	if (is_linked(plan))
		return GUEST_EGRESS;
	return !plan->loopback_only && has_interface() ? GUEST_INTERFACES : GUEST_LOOPBACK;
}

static int plan_network(struct arena *arena, struct plan *plan, struct gvisor_plan *gvisor,
			struct error *err)
{
	if (!config_namespace(plan->config, NAMESPACE_NETWORK))
		return tier_refuse(plan->tier, HOSTS_NETWORK, err);
	*array_push(arena, &gvisor->guest.os.namespaces) =
		(struct oci_namespace){NAMESPACE_NETWORK, "/proc/1/ns/net"};
	return pod_check(plan, err);
}

/* runsc would take the addresses from it, whatever the profile. Engines name a container's by its
 * pid. */
static int refuse_hosts_network(const struct plan *plan, struct error *err)
{
	const char *path = config_namespace(plan->config, NAMESPACE_NETWORK)->path;

	if (path && !plan->loopback_only && is_hosts_namespace(path, "net"))
		return tier_refuse(plan->tier, HOSTS_NETWORK, err);
	if (text_after(path, "/proc/") && !plan->loopback_only &&
	    pod_role_of(plan->config) == NOT_IN_POD)
		return tier_refuse(plan->tier, "the network of another container, outside a pod",
				   err);
	return 0;
}

static int open_network(struct child *child, struct error *err)
{
	if (refuse_hosts_network(child->plan, err) < 0)
		return err->code;
	return is_linked(child->plan) ? localhost_open(child, err) : 0;
}

static int stage_network(struct child *child, int stage, struct oci_config *guest,
			 struct error *err)
{
	struct utsname names;

	/* Only a pod's first container has the name in its config. */
	if (config_joins_namespace(child->plan->config, NAMESPACE_UTS) && uname(&names) == 0)
		guest->hostname = arena_string(child->arena, names.nodename);
	if (!is_linked(child->plan))
		return 0;
	if (!(child->new_namespaces & CLONE_NEWNET))
		return tier_refuse(child->plan->tier,
				   "egress in the network of another container, outside a pod",
				   err);
	return localhost_stage(child, stage, guest, err);
}

/*
 * runsc will not take the host's interfaces, and knows the host's namespace by a file that newer
 * kernels have in every one. refuse_hosts_network() has made that check for it.
 */
static int hide_core_sysctls(struct error *err)
{
	if (access(CORE_SYSCTLS "/rmem_default", F_OK) == 0 &&
	    mount("tmpfs", CORE_SYSCTLS, "tmpfs", MS_RDONLY, NULL) < 0)
		return fail(err, -errno, "hide " CORE_SYSCTLS " from runsc");
	return 0;
}

static int prepare_network(struct child *child, struct buffer *flags, struct error *err)
{
	switch (network_of(child->plan)) {
	case GUEST_LOOPBACK:
		buffer_add_text(flags, " --network=none");
		return 0;
	case GUEST_EGRESS:
		/* Or what is left of a closed connection would fail a checkpoint for a minute. */
		buffer_add_text(flags, " --network=sandbox --net-disconnect-ok");
		return relay_link_set_up(err) ?: hide_core_sysctls(err);
	case GUEST_INTERFACES:
		buffer_add_text(flags, " --network=sandbox");
		return hide_core_sysctls(err);
	default:
		/* Here gVisor is in the host's user namespace, so it gets no rights over files. */
		buffer_add_text(flags, " --network=host --directfs=false");
		return 0;
	}
}

static int check_save(struct child *child, struct error *err)
{
	const struct plan *plan = child->plan;

	if (pod_role_of(plan->config) != NOT_IN_POD)
		return tier_refuse(plan->tier, "hibernation or checkpoints of a pod", err);
	/* Nothing out here could tell whether a connection is open. */
	if (network_of(plan) == GUEST_INTERFACES)
		return tier_refuse(plan->tier,
				   "hibernation or checkpoints with an engine's network", err);
	return is_linked(plan) ? relay_link_check_idle(err) : 0;
}

const struct gvisor_part gvisor_network = {
	.plan = plan_network,
	.open = open_network,
	.stage = stage_network,
	.prepare = prepare_network,
	.check_save = check_save,
};
