#include "spec/tighten.h"

#include "spec/tightener.h"

#define HOOK "path args env timeout"
#define CREATE_EXEC (AT_CREATE | AT_EXEC)
#define CREATE_UPDATE (AT_CREATE | AT_UPDATE)

/* The config's own hooks stay, as engines set up networks with them. The profile's go first. */
static void add_profile_hooks(struct tightener *t)
{
	for (int kind = 0; kind < HOOK_KINDS; kind++) {
		oci_hook_list all = {};
		for_each(hook, t->profile->hooks.of[kind]) {
			if (!hook_is_approver(kind, hook))
				*array_push(t->arena, &all) = *hook;
			note_change(t, arena_printf(t->arena, "hooks.%s", hook_kind_name(kind)),
				    NOT_SET, hook->path, "the profile's own hook");
		}
		if (all.count == 0)
			continue;
		for_each(hook, t->config->hooks.of[kind])
			*array_push(t->arena, &all) = *hook;
		t->config->hooks.of[kind] = all;
	}
}

// clang-format off
const struct field_row field_classes[] = {
	{"", "ociVersion hostname domainname", FIELD_KEPT},
	{"", "annotations", FIELD_TIGHTENED, tighten_annotations, AT_CREATE, ANY_PROFILE},
	{"hooks.prestart", HOOK, FIELD_KEPT, add_profile_hooks, AT_CREATE, ANY_PROFILE},
	{"hooks.createRuntime", HOOK, FIELD_KEPT},
	{"hooks.createContainer", HOOK, FIELD_KEPT},
	{"hooks.startContainer", HOOK, FIELD_KEPT},
	{"hooks.poststart", HOOK, FIELD_KEPT},
	{"hooks.poststop", HOOK, FIELD_KEPT},

	{"process", "terminal args commandLine cwd", FIELD_KEPT},
	{"process.consoleSize", "height width", FIELD_KEPT},
	{"process.user", "uid gid umask additionalGids username", FIELD_KEPT},
	{"process.execCPUAffinity", "initial final", FIELD_KEPT},
	{"process", "apparmorProfile selinuxLabel", FIELD_KEPT, inherit_confinement, AT_EXEC},
	{"process.capabilities", "bounding effective inheritable permitted ambient",
		FIELD_TIGHTENED, tighten_capabilities, CREATE_EXEC},
	{"process", "noNewPrivileges", FIELD_TIGHTENED, tighten_privileges, CREATE_EXEC},
	{"process.rlimits", "type soft hard",
		FIELD_TIGHTENED, tighten_rlimits, CREATE_EXEC, ANY_PROFILE},
	{"process", "oomScoreAdj", FIELD_TIGHTENED, tighten_oom_score, CREATE_EXEC},
	{"process.scheduler", "policy nice", FIELD_REFUSED, refuse_priorities, CREATE_EXEC},
	{"process.scheduler", "priority flags runtime deadline period", FIELD_KEPT},
	{"process.ioPriority", "class", FIELD_REFUSED /* with the scheduler */},
	{"process.ioPriority", "priority", FIELD_KEPT},

	{"linux.namespaces", "type path",
		FIELD_TIGHTENED, tighten_namespaces, AT_CREATE, ANY_PROFILE},
	{"linux.uidMappings", "containerID hostID size", FIELD_KEPT},
	{"linux.gidMappings", "containerID hostID size", FIELD_KEPT},
	{"linux.timeOffsets", "secs nanosecs", FIELD_KEPT},
	{"linux", "sysctl", FIELD_REFUSED, tighten_sysctls, AT_CREATE, ANY_PROFILE},
	{"linux.netDevices", "name", FIELD_REFUSED, refuse_net_devices, AT_CREATE, ANY_PROFILE},

	{"linux.devices", "type major minor", FIELD_REFUSED, refuse_devices, AT_CREATE},
	{"linux.devices", "path fileMode uid gid", FIELD_KEPT},
	{"linux.resources.devices", "allow type major minor access",
		FIELD_TIGHTENED, tighten_device_rules, CREATE_UPDATE},

	{"root", "path readonly", FIELD_TIGHTENED, tighten_root, AT_CREATE, ANY_PROFILE},
	{"linux", "rootfsPropagation", FIELD_REFUSED, refuse_shared_root, AT_CREATE},
	{"mounts", "type source options", FIELD_TIGHTENED, tighten_mounts, AT_CREATE, ANY_PROFILE},
	{"mounts", "destination", FIELD_TIGHTENED, add_missing_mounts, AT_CREATE, ANY_PROFILE},
	{"mounts.uidMappings", "containerID hostID size", FIELD_KEPT},
	{"mounts.gidMappings", "containerID hostID size", FIELD_KEPT},
	{"linux", "maskedPaths readonlyPaths", FIELD_TIGHTENED, tighten_hidden_paths, AT_CREATE},

	{"linux", "cgroupsPath mountLabel", FIELD_KEPT},
	{"linux.resources", "unified", FIELD_TIGHTENED, tighten_unified, CREATE_UPDATE, ANY_PROFILE},
	{"linux.resources.memory", "limit swap reservation",
		FIELD_TIGHTENED, tighten_memory, CREATE_UPDATE, ANY_PROFILE},
	{"linux.resources.memory", "kernel kernelTCP swappiness useHierarchy checkBeforeUpdate",
		FIELD_KEPT},
	{"linux.resources.memory", "disableOOMKiller",
		FIELD_REFUSED, refuse_resource_privileges, CREATE_UPDATE},
	{"linux.resources.cpu", "realtimeRuntime", FIELD_REFUSED /* with disableOOMKiller */},
	{"linux.resources.cpu", "quota period burst",
		FIELD_TIGHTENED, tighten_cpu, CREATE_UPDATE, ANY_PROFILE},
	{"linux.resources.cpu", "shares realtimePeriod cpus mems idle", FIELD_KEPT},
	{"linux.resources.pids", "limit", FIELD_TIGHTENED, tighten_pids, CREATE_UPDATE, ANY_PROFILE},
	{"linux.resources.blockIO", "weight leafWeight", FIELD_KEPT},
	{"linux.resources.blockIO.weightDevice", "major minor weight leafWeight", FIELD_KEPT},
	{"linux.resources.blockIO.throttleReadBpsDevice", "major minor rate", FIELD_KEPT},
	{"linux.resources.blockIO.throttleWriteBpsDevice", "major minor rate", FIELD_KEPT},
	{"linux.resources.blockIO.throttleReadIOPSDevice", "major minor rate", FIELD_KEPT},
	{"linux.resources.blockIO.throttleWriteIOPSDevice", "major minor rate", FIELD_KEPT},
	{"linux.resources.hugepageLimits", "pageSize limit", FIELD_KEPT},
	{"linux.resources.network", "classID", FIELD_KEPT},
	{"linux.resources.network.priorities", "name priority", FIELD_KEPT},
	{"linux.resources.rdma", "hcaHandles hcaObjects", FIELD_KEPT},
	/* After the CPU limit, which it follows. */
	{"process", "env", FIELD_TIGHTENED, tighten_environment, CREATE_EXEC},

	/* The allowlist is a second filter, and the kernel takes the stricter answer of the two. */
	{"linux.seccomp", "defaultAction defaultErrnoRet architectures flags listenerMetadata",
		FIELD_KEPT},
	{"linux.seccomp.syscalls", "names action errnoRet", FIELD_KEPT},
	{"linux.seccomp.syscalls.args", "index value valueTwo op", FIELD_KEPT},
	{"linux.seccomp", "listenerPath", FIELD_REFUSED, refuse_seccomp_listener, AT_CREATE},

	{"linux.intelRdt", "closID schemata l3CacheSchema memBwSchema enableMonitoring",
		FIELD_REFUSED, refuse_intel_rdt, AT_CREATE},
	{"linux.memoryPolicy", "mode nodes flags", FIELD_KEPT},
	{"linux.personality", "domain flags", FIELD_KEPT},
	{},
};
// clang-format on

static int apply_rules(struct tightener *t, enum occasion occasion, struct error *err)
{
	read_ceilings(t, &(t->running ?: t->config)->annotations);
	for (const struct field_row *row = field_classes; row->object; row++) {
		bool has_subject = t->process || !text_after(row->object, "process");
		if (row->occasions & occasion && has_subject &&
		    (t->profile->hardened || row->scope == ANY_PROFILE))
			row->rule(t);
	}
	for_each(change, *t->changes)
		if (change->refused)
			return refuse(err, "%s: the profile %s refuses %s: %s", change->field,
				      t->profile->name, change->asked, change->reason);
	return 0;
}

int tighten_config(struct arena *arena, const struct profile *profile,
		   const struct host_facts *facts, struct oci_config *config, change_list *changes,
		   struct error *err)
{
	struct tightener t = {arena, profile, facts, changes, .config = config};

	t.process = config->process;
	t.resources = &config->os.resources;
	return apply_rules(&t, AT_CREATE, err);
}

int tighten_process(struct arena *arena, const struct profile *profile,
		    const struct host_facts *facts, const struct oci_config *config,
		    struct oci_process *process, struct error *err)
{
	change_list changes = {};
	struct tightener t = {arena, profile, facts, &changes, .running = config};

	t.process = process;
	return apply_rules(&t, AT_EXEC, err);
}

int tighten_update(struct arena *arena, const struct profile *profile,
		   const struct oci_config *config, struct oci_resources *update, struct error *err)
{
	static const struct host_facts no_facts;
	change_list changes = {};
	struct tightener t = {arena, profile, &no_facts, &changes, .running = config};

	t.resources = update;
	return apply_rules(&t, AT_UPDATE, err);
}
