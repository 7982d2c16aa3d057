/*
 * Each container of a pod has a gVisor of its own. To share localhost and the pod's address, they
 * use the host's sockets, in the pod's network namespace. That is weaker than gVisor's own stack,
 * so an annotation, which an image can bring along, is not enough: the engine has to have joined
 * the container to the pod's namespaces.
 */
#include "runtime/tiers/gvisor/network/network.h"

#define CRI "io.kubernetes.cri."

enum pod_role pod_role_of(const struct oci_config *config)
{
	if (!string_map_get(&config->annotations, CRI "sandbox-id"))
		return NOT_IN_POD;
	if (text_is(string_map_get(&config->annotations, CRI "container-type"), "sandbox"))
		return POD_HOLDER;
	bool has_joined = config_joins_namespace(config, NAMESPACE_NETWORK) &&
			  config_joins_namespace(config, NAMESPACE_IPC);
	return has_joined ? POD_MEMBER : NOT_IN_POD;
}

static bool has_annotation(const struct oci_config *config, const char *prefix)
{
	for_each(pair, config->annotations)
		if (text_after(pair->key, prefix))
			return true;
	return false;
}

int pod_check(const struct plan *plan, struct error *err)
{
	const struct oci_config *config = plan->config;
	bool in_pod = pod_role_of(config) != NOT_IN_POD;
	const struct tier_refusal refusals[] = {
		{"pods, but for those of Kubernetes on containerd",
		 !in_pod && config_is_in_pod(config)},
		{"a shared IPC namespace",
		 !in_pod && config_joins_namespace(config, NAMESPACE_IPC)},
		{"pods with hostIPC", in_pod && !config_namespace(config, NAMESPACE_IPC)},
		{"pods with a user namespace (hostUsers: false, or userNamespace)",
		 in_pod && config_namespace(config, NAMESPACE_USER)},
		{"a shared user namespace", config_joins_namespace(config, NAMESPACE_USER)},
		{"idle pods (org.runcage.idle-pause)",
		 in_pod && has_annotation(config, "org.runcage.idle-pause")},
		{"warm starts (org.runcage.warm-start)",
		 in_pod && has_annotation(config, "org.runcage.warm-start")},
	};

	return tier_refuse_any(plan->tier, refusals, COUNT_OF(refusals), err);
}
