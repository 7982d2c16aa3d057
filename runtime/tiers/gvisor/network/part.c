/* The network of a guest. */
#include <ifaddrs.h>
#include <net/if.h>

#include "runtime/tiers/gvisor/gvisor.h"

static int plan_network(struct arena *arena, struct plan *plan, struct gvisor_plan *gvisor,
			struct error *err)
{
	const struct oci_config *config = plan->config;
	const struct tier_refusal refusals[] = {
		{"pods", config_is_in_pod(config)},
		{"egress (allowHosts, --allow-host, or an injected header)",
		 plan->profile->allow_hosts.count},
		{"a shared user namespace", config_joins_namespace(config, NAMESPACE_USER)},
		{"a shared IPC namespace", config_joins_namespace(config, NAMESPACE_IPC)},
		{"the host's network", !config_namespace(config, NAMESPACE_NETWORK)},
	};

	if (!plan->loopback_only)
		*array_push(arena, &gvisor->guest.os.namespaces) =
			(struct oci_namespace){NAMESPACE_NETWORK, "/proc/1/ns/net"};
	return tier_refuse_any(plan->tier, refusals, COUNT_OF(refusals), err);
}

/* Known only at the start, since an engine may add an interface after the create. */
static bool has_network(const struct plan *plan)
{
	struct ifaddrs *all;
	bool found = false;

	if (plan->loopback_only)
		return false;
	if (getifaddrs(&all) < 0)
		return true;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		found |= (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
	freeifaddrs(all);
	return found;
}

static int prepare_network(struct child *child, struct buffer *flags, struct error *err)
{
	(void)err;
	buffer_printf(flags, " --network=%s", has_network(child->plan) ? "sandbox" : "none");
	return 0;
}

const struct gvisor_part gvisor_network = {.plan = plan_network, .prepare = prepare_network};
