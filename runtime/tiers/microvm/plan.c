/* What the tier refuses, the size of the machine, the two containers' configs, and the tier's row.
 */
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "runtime/tiers/microvm/microvm.h"
#include "runtime/tiers/microvm/serial/notes.h"

#define MIB (1LL << 20)
/* A machine has to have a size. */
#define MEMORY_WITHOUT_LIMIT (2048 * MIB)
#define MAX_MEMORY (MIB << 20)
/* The guest's kernel needs this much, and a 32nd of the rest for its tables. */
#define KERNEL_MEMORY (96 * MIB)
/* For QEMU and virtiofsd themselves. */
#define HOST_MEMORY (160 * MIB)
#define HOST_TASKS 512
#define MAX_PROCESSORS 64
#define USUAL_PERIOD 100000
#define NOBODY 65534

#define BIT(capability) (1ULL << (capability))
#define ID_CAPABILITIES (BIT(CAP_SETUID) | BIT(CAP_SETGID))
#define FILE_CAPABILITIES                                                             \
	(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) | \
	 BIT(CAP_SETFCAP) | ID_CAPABILITIES)

#ifdef __x86_64__
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

static int refuse_unsupported(const struct plan *plan, struct error *err)
{
	const struct oci_config *config = plan->config;
	const struct tier_refusal refusals[] = {
		{"any processor but x86-64", !IS_X86_64},
		{"pods", config_is_in_pod(config)},
		{"audit", plan->profile->audit},
		{"a network interface: it takes a profile whose network is none, and allowHosts for a way out",
		 !plan->loopback_only},
		{"a shared user namespace", config_joins_namespace(config, NAMESPACE_USER)},
		{"a shared IPC namespace", config_joins_namespace(config, NAMESPACE_IPC)},
		{"linux.resources.unified", config->os.resources.unified.count},
		{"a limit on memory above 1T",
		 config->os.resources.memory.limit.value > MAX_MEMORY},
	};

	return own_kernel_check(plan, err)
		       ?: tier_refuse_any(plan->tier, refusals, COUNT_OF(refusals), err);
}

static bool is_tmpfs(const struct mount_step *step)
{
	return step->kind != MOUNT_BIND && text_is(step->type, "tmpfs");
}

bool microvm_provides(const struct mount_step *step)
{
	return mount_shows_the_kernel(step) || text_is(step->type, "devpts") ||
	       (is_tmpfs(step) && path_is_within(step->destination, "/dev"));
}

/* The guest cannot make a mount point in a root that is read-only, so empty ones stand in. */
static void hide_the_kernel(struct filesystem_plan *filesystem)
{
	for_each(step, filesystem->mounts)
		if (mount_shows_the_kernel(step))
			*step = (struct mount_step){MOUNT_FILE_SYSTEM, step->destination, "tmpfs",
						    "tmpfs", .attributes.set = MOUNT_ATTR_RDONLY};
}

/* The writable folders share one size. */
static int64_t room_for_files(const struct filesystem_plan *filesystem)
{
	uint64_t shared = 0, total = 0, size;

	for_each(step, filesystem->mounts)
		for_each(parameter, step->parameters) {
			const char *text = text_after(*parameter, "size=");
			if (!text || !is_tmpfs(step) || microvm_provides(step) ||
			    parse_size(text, &size) < 0)
				continue;
			if (step->kind == MOUNT_SCRATCH)
				shared = MIN(size, MAX_MEMORY);
			else
				total += MIN(size, MAX_MEMORY);
		}
	return (int64_t)MIN(shared + total, MAX_MEMORY);
}

/* The workload's limits on memory and tasks hold in the guest. The host's keep the host safe. */
static void size_machine(struct plan *plan, struct machine_settings *settings)
{
	struct oci_resources *host = &plan->resources;
	int64_t limit =
		host->memory.limit.value > 0 ? host->memory.limit.value : MEMORY_WITHOUT_LIMIT;
	int64_t memory = roundup(limit + limit / 32 + KERNEL_MEMORY, 2 * MIB);
	int64_t added = memory - limit + HOST_MEMORY + room_for_files(&plan->filesystem);
	uint64_t period = host->cpu.period.value ?: USUAL_PERIOD;
	uint64_t quota = host->cpu.quota.value > 0 ? host->cpu.quota.value : INT64_MAX;

	settings->memory = memory;
	settings->processors =
		MIN((quota - 1) / period + 1, (uint64_t)MIN(get_nprocs(), MAX_PROCESSORS));
	if (host->memory.limit.value > 0)
		host->memory.limit.value += added;
	if (host->memory.swap.value > 0)
		host->memory.swap.value = MIN(host->memory.swap.value, INT64_MAX - added) + added;
	set_optional(host->pids.limit, HOST_TASKS);
}

struct oci_process *microvm_process(struct arena *arena, const struct plan *plan)
{
	struct oci_process *process = arena_new(arena, struct oci_process);

	*process = *plan->process.oci;
	process->env = plan->process.environment;
	/* These name things of the host's. */
	process->apparmor_profile = NULL;
	process->exec_cpu_affinity = (struct oci_cpu_affinity){};
	return process;
}

/* The guest's only network is the workload's, and its ids are the container's already. */
static struct oci_config guest_config(struct arena *arena, const struct plan *plan)
{
	static const enum oci_namespace_type own[] = {NAMESPACE_PID, NAMESPACE_MOUNT, NAMESPACE_IPC,
						      NAMESPACE_CGROUP};
	const struct oci_config *config = plan->config;
	const struct oci_resources *resources = &config->os.resources;
	struct oci_config guest = {
		.oci_version = OCI_VERSION,
		.process = microvm_process(arena, plan),
		.root = {MACHINE_ROOT, config->root.readonly},
		.domainname = config->domainname,
		.os = {.sysctl = config->os.sysctl,
		       .resources = {resources->devices,
				     {resources->memory.limit},
				     .pids = resources->pids},
		       .masked_paths = config->os.masked_paths,
		       .readonly_paths = config->os.readonly_paths,
		       .personality = config->os.personality},
	};

	for_each_in_array(type, own)
		*array_push(arena, &guest.os.namespaces) = (struct oci_namespace){*type};
	return guest;
}

/* Those that the workload has, or could get. */
static uint64_t file_capabilities(const struct process_plan *process)
{
	const struct capability_sets *sets = &process->capabilities;
	uint64_t held = !process->oci->no_new_privileges ? sets->bounding
			: process->oci->user.uid == 0	 ? sets->bounding & sets->permitted
							 : sets->ambient;

	return held & FILE_CAPABILITIES;
}

/*
 * It is the workload's user, so virtiofsd can do no more to a file than the workload could in the
 * namespaces tier. It can also jail virtiofsd, and if it is root, make QEMU somebody else.
 */
static void plan_vmm(struct arena *arena, const struct plan *plan, struct microvm_plan *microvm)
{
	const struct oci_process *workload = plan->process.oci;
	const struct oci_linux *os = &plan->config->os;
	struct oci_process *vmm = arena_new(arena, struct oci_process);
	uint64_t held = microvm->settings.capabilities = file_capabilities(&plan->process);

	/* As root, virtiofsd begins by cutting down its bounding set, and fails if it may not. */
	if (workload->user.uid == 0)
		held = microvm->settings.capabilities |= BIT(CAP_SETPCAP);
	if (workload->user.uid == 0 && plan_host_id(&os->uid_mappings, NOBODY) >= 0 &&
	    plan_host_id(&os->gid_mappings, NOBODY) >= 0) {
		microvm->settings.qemu_id = NOBODY;
		/* To end it again, too. */
		held |= ID_CAPABILITIES | BIT(CAP_KILL);
	}
	held |= BIT(CAP_SYS_CHROOT);
	*vmm = (struct oci_process){.user = workload->user,
				    .args = split_words(arena, MACHINE_VMM),
				    .cwd = "/",
				    .no_new_privileges = true,
				    .apparmor_profile = workload->apparmor_profile};
	microvm->process = (struct process_plan){
		vmm, split_words(arena, "HOME=/"), {held, held, held, held, held}};
	*array_push(arena, &microvm->process.rlimits) =
		(struct rlimit_step){"RLIMIT_CORE", RLIMIT_CORE};
}

static int plan_microvm(struct arena *arena, const struct plan_options *options, struct plan *plan,
			struct error *err)
{
	struct microvm_plan *microvm = arena_new(arena, struct microvm_plan);
	bool has_egress = plan->profile->allow_hosts.count;

	(void)options;
	if (refuse_unsupported(plan, err) < 0)
		return err->code;
	/* The guest's clocks are its own already. */
	plan->new_namespaces &= ~namespace_flag(NAMESPACE_TIME);
	microvm->settings = (struct machine_settings){
		.is_emulated = plan->profile->microvm_emulate,
		.host_name = plan->config->hostname,
		.has_terminal = plan->process.oci->terminal,
		.has_egress = has_egress,
	};
	microvm->guest = (struct guest_setup){guest_config(arena, plan),
					      .is_hardened = plan->profile->hardened,
					      .has_egress = has_egress};
	size_machine(plan, &microvm->settings);
	plan_vmm(arena, plan, microvm);
	hide_the_kernel(&plan->filesystem);
	plan->for_tier = microvm;
	return 0;
}

static uint64_t read_count(pid_t init, enum guest_limit limit)
{
	char path[64];
	struct stat count;

	snprintf(path, sizeof(path), "/proc/%d/root" MACHINE_COUNT, init, limit);
	return lstat(path, &count) < 0 ? 0 : (uint64_t)count.st_size;
}

static uint64_t count_refused_tasks(pid_t init)
{
	return read_count(init, GUEST_TASKS);
}

static uint64_t count_oom_kills(pid_t init)
{
	return read_count(init, GUEST_MEMORY);
}

/* The guest has a say in the first line of the log. */
static bool explain_end(int state_dir, char *message, size_t size)
{
	char line[256] = "";

	read_value_at(state_dir, TIER_CRASH_LOG, line, sizeof(line));
	line[strcspn(line, "\n")] = '\0';
	if (*line)
		text_printable(message, size, line);
	return *line;
}

const struct tier microvm_tier = {
	.name = "microvm",
	.lacks = TIER_TASK_LIMIT_UPDATE | TIER_MEMORY_UPDATE,
	.root = MACHINE_JAIL MACHINE_ROOT,
	.has_own_kernel = true,
	.caches_files = true,
	.idle_share = 40,
	.program = QEMU_NAME,
	.title = "microVM",
	.advice = "install QEMU 9 or later, virtiofsd and a kernel, on a host whose KVM works,",
	.plan = plan_microvm,
	.build_filters = microvm_open,
	.start = microvm_start,
	.enter = microvm_enter,
	.count_refused_tasks = count_refused_tasks,
	.count_oom_kills = count_oom_kills,
	.explain_end = explain_end,
};
