/* What the tier refuses, the guest's config, and the tier's row. */
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "runtime/tiers/gvisor/audit/audit.h"
#include "runtime/tiers/gvisor/gvisor.h"

/* A guest's task takes a few of the host's, and gVisor has threads of its own. */
#define HOST_TASKS_EACH 4
#define SPARE_HOST_TASKS 512
#define MAX_HOST_TASKS (4 << 20)

/* A sandbox's /dev/shm too: deleted files, such as semaphores, can be saved only there. */
bool gvisor_provides(const struct mount_step *step)
{
	return mount_shows_the_kernel(step) || text_is(step->type, "devpts") ||
	       text_is(step->destination, "/dev") ||
	       (step->kind == MOUNT_SCRATCH && text_is(step->destination, "/dev/shm"));
}

static void split_mounts(struct arena *arena, struct filesystem_plan *filesystem,
			 struct gvisor_plan *gvisor)
{
	size_t kept = 0;

	for_each(step, filesystem->mounts) {
		if (step->kind != MOUNT_REMOUNT)
			*array_push(arena, &gvisor->mounts) = *step;
		if (!mount_shows_the_kernel(step))
			filesystem->mounts.items[kept++] = *step;
	}
	filesystem->mounts.count = kept;
}

struct oci_process *gvisor_process(struct arena *arena, const struct plan *plan)
{
	struct oci_process *process = arena_new(arena, struct oci_process);
	int64_t tasks = plan->config->os.resources.pids.limit.value;
	struct oci_rlimit most = {"RLIMIT_NPROC", tasks, tasks};

	*process = *plan->process.oci;
	process->env = plan->process.environment;
	process->rlimits = (__typeof__(process->rlimits)){};
	for_each(limit, plan->process.oci->rlimits) {
		if (tasks > 0 && text_is(limit->type, most.type))
			most = (struct oci_rlimit){most.type, MIN(most.soft, limit->soft),
						   MIN(most.hard, limit->hard)};
		else
			*array_push(arena, &process->rlimits) = *limit;
	}
	if (tasks > 0)
		*array_push(arena, &process->rlimits) = most;
	return process;
}

/* gVisor answers EPERM whatever errnoRet says. A call traced by nobody does give ENOSYS. */
static const char *guest_action(const char *action, optional_u32 errno_ret)
{
	return text_is(action, "SCMP_ACT_ERRNO") && errno_ret.value == ENOSYS ? "SCMP_ACT_TRACE"
									      : action;
}

static struct oci_seccomp *guest_filter(struct arena *arena, const struct oci_seccomp *given)
{
	struct oci_seccomp *filter = arena_new(arena, struct oci_seccomp);

	filter->default_action = guest_action(given->default_action, given->default_errno_ret);
	for_each(rule, given->syscalls)
		*array_push(arena, &filter->syscalls) = (struct oci_syscall_rule){
			rule->names, guest_action(rule->action, rule->errno_ret),
			.args = rule->args};
	return filter;
}

static struct oci_seccomp *host_filter(struct arena *arena, unsigned forbidden_modes)
{
	static const struct {
		const char *name;
		uint32_t mode_index;
	} calls[] = {{"fchmod", 1}, {"fchmodat", 2}, {"openat", 3}, {"mknodat", 2}};
	struct oci_seccomp *filter = arena_new(arena, struct oci_seccomp);

	filter->default_action = "SCMP_ACT_ALLOW";
	for_each_in_array(call, calls) {
		for (unsigned bit = S_ISGID; bit <= S_ISUID; bit <<= 1) {
			if (!(forbidden_modes & bit))
				continue;
			struct oci_syscall_rule *rule = array_push(arena, &filter->syscalls);
			*rule = (struct oci_syscall_rule){.action = "SCMP_ACT_ERRNO"};
			*array_push(arena, &rule->names) = call->name;
			*array_push(arena, &rule->args) = (struct oci_syscall_argument){
				call->mode_index, bit, bit, "SCMP_CMP_MASKED_EQ"};
		}
	}
	return filter;
}

/* Without the annotations, through which an image could give runsc orders. */
static struct oci_config guest_config(struct arena *arena, const struct plan *plan)
{
	const struct oci_config *config = plan->config;

	return (struct oci_config){
		.oci_version = OCI_VERSION,
		.process = gvisor_process(arena, plan),
		.root = {GVISOR_ROOT, config->root.readonly},
		.hostname = config->hostname,
		.domainname = config->domainname,
		.os.sysctl = config->os.sysctl,
		.os.seccomp = config->os.seccomp ? guest_filter(arena, config->os.seccomp) : NULL,
	};
}

static int plan_gvisor(struct arena *arena, const struct plan_options *options, struct plan *plan,
		       struct error *err)
{
	struct gvisor_plan *gvisor = arena_new(arena, struct gvisor_plan);
	int64_t *tasks = &plan->resources.pids.limit.value;

	if (own_kernel_check(plan, err) < 0)
		return err->code;
	if (!options->tier_program)
		return fail_saying(err, -ENOENT,
				   "isolation gvisor needs runsc, which is not installed");
	/* The guest's clocks are its own already. */
	plan->new_namespaces &= ~namespace_flag(NAMESPACE_TIME);
	gvisor->runsc = options->tier_program;
	gvisor->guest = guest_config(arena, plan);
	if (plan->forbidden_modes)
		gvisor->host_filter = host_filter(arena, plan->forbidden_modes);
	split_mounts(arena, &plan->filesystem, gvisor);
	/* The guest's own limit is an rlimit. This one only keeps the host safe. */
	if (*tasks > 0)
		*tasks = MIN(MIN(*tasks, MAX_HOST_TASKS) * HOST_TASKS_EACH + SPARE_HOST_TASKS,
			     MAX_HOST_TASKS);
	plan->for_tier = gvisor;
	return gvisor_parts_take(plan, arena, plan, gvisor, err);
}

/* The guest's calls never reach the host's kernel. An `exec` only talks to the guest. */
static int build_filters(struct child *child, struct error *err)
{
	const struct gvisor_plan *gvisor = child->plan->for_tier;

	if (!gvisor)
		return 0;
	return gvisor_open_files(child, err) ?: child_build_filter(child, gvisor->host_filter, err);
}

const struct tier gvisor_tier = {
	.name = "gvisor",
	.lacks = TIER_TASK_LIMIT_UPDATE,
	.root = GVISOR_ROOT,
	.has_own_kernel = true,
	.writes_as_root = true,
	.links_to_relay = true,
	.state_is_folder = true,
	.knows_its_streams = true,
	.idle_share = 120,
	.program = "runsc",
	.title = "gVisor",
	.advice = "put a current runsc on PATH",
	.plan = plan_gvisor,
	.build_filters = build_filters,
	.start = gvisor_start,
	.enter = gvisor_enter,
	.count_refused_tasks = gvisor_count_refused_tasks,
	.report_activity = gvisor_report_activity,
	.explain_end = gvisor_explain_end,
};
