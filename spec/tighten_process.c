/* The process, of a config or of an `exec`, which gets nothing that the container's own lacks. */
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/param.h>

#include "spec/tightener.h"

#define BIT(capability) (1ULL << (capability))
/* A process may lower its own nice to 20 less its RLIMIT_NICE. */
#define NICE_ZERO_AS_RLIMIT 20

/* Docker's default 14. Engines send these unasked, so they are dropped and not refused. */
#define USUAL_CAPABILITIES                                                                 \
	(BIT(CAP_AUDIT_WRITE) | BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | \
	 BIT(CAP_FSETID) | BIT(CAP_KILL) | BIT(CAP_MKNOD) | BIT(CAP_NET_BIND_SERVICE) |    \
	 BIT(CAP_NET_RAW) | BIT(CAP_SETFCAP) | BIT(CAP_SETGID) | BIT(CAP_SETPCAP) |        \
	 BIT(CAP_SETUID) | BIT(CAP_SYS_CHROOT))

/* Every engine's default has these, and `--cap-drop ALL --cap-add` rarely gives them back. */
#define MARKS_OF_A_DEFAULT (BIT(CAP_FSETID) | BIT(CAP_SETPCAP))
/* What `runc spec` and its like write. */
#define EXAMPLE_CAPABILITIES (BIT(CAP_AUDIT_WRITE) | BIT(CAP_KILL) | BIT(CAP_NET_BIND_SERVICE))

bool capability_is_usual(int number)
{
	return USUAL_CAPABILITIES & BIT(number);
}

/* The process that an `exec` joins; NULL when a config is being tightened. */
static const struct oci_process *first_process(const struct tightener *t)
{
	static const struct oci_process none;

	if (!t->running)
		return NULL;
	return t->running->process ? t->running->process : &none;
}

/* Zero for an unknown name. */
static uint64_t capability_bit(const char *name)
{
	int number = capability_number(name);

	return number < 0 ? 0 : BIT(number);
}

static uint64_t capability_mask(const string_list *names)
{
	uint64_t mask = 0;

	for_each(name, *names)
		mask |= capability_bit(*name);
	return mask;
}

static void tighten_capability_set(struct tightener *t, const char *name, string_list *set,
				   uint64_t keepable)
{
	uint64_t tolerated = USUAL_CAPABILITIES | capability_mask(&t->profile->capabilities);
	const char *field = arena_printf(t->arena, "process.capabilities.%s", name);
	string_list kept = {}, refused = {};

	for_each(capability, *set) {
		uint64_t bit = capability_bit(*capability);
		if (bit & keepable)
			*array_push(t->arena, &kept) = *capability;
		else if (!(bit & tolerated))
			*array_push(t->arena, &refused) = *capability;
	}
	if (refused.count > 0)
		note_refusal(t, field, spell_list(t->arena, &refused),
			     "that is beyond the default set of an engine, as --privileged is",
			     "list it under \"capabilities\" in a profile file");
	else if (kept.count < set->count)
		note_change(t, field, spell_list(t->arena, set), spell_list(t->arena, &kept),
			    "only the profile's capabilities are kept");
	*set = kept;
}

/* Those of a bounding set that somebody has added by name, as far as that can be told. */
static uint64_t deliberate_capabilities(uint64_t asked)
{
	if (asked & MARKS_OF_A_DEFAULT)
		return 0;
	/* The low ports are open without a capability. */
	return (asked & EXAMPLE_CAPABILITIES) == EXAMPLE_CAPABILITIES
		       ? asked & ~EXAMPLE_CAPABILITIES
		       : asked & ~BIT(CAP_NET_BIND_SERVICE);
}

void tighten_capabilities(struct tightener *t)
{
	const struct oci_process *first = first_process(t);
	uint64_t keepable = capability_mask(&t->profile->capabilities);
	/* A copy, because an `exec` may have started from the container's own sets. */
	struct oci_capabilities *sets = arena_new(t->arena, struct oci_capabilities);

	if (first)
		keepable &=
			first->capabilities ? capability_mask(&first->capabilities->bounding) : 0;
	if (t->process->capabilities)
		*sets = *t->process->capabilities;
	t->process->capabilities = sets;
	uint64_t deliberate = first ? 0 : deliberate_capabilities(capability_mask(&sets->bounding));
	tighten_capability_set(t, "bounding", &sets->bounding, keepable);
	if (deliberate & ~keepable)
		note_deliberate(t);
	tighten_capability_set(t, "effective", &sets->effective, keepable);
	tighten_capability_set(t, "inheritable", &sets->inheritable, keepable);
	tighten_capability_set(t, "permitted", &sets->permitted, keepable);
	tighten_capability_set(t, "ambient", &sets->ambient, keepable);
}

void tighten_privileges(struct tightener *t)
{
	if (!t->process->no_new_privileges)
		note_change(t, "process.noNewPrivileges", "false", "true",
			    "a set-id program must gain nothing");
	t->process->no_new_privileges = true;
}

/* Finds the entry, or adds one without a limit. */
static struct oci_rlimit *rlimit_entry(struct tightener *t, const char *type)
{
	for_each(limit, t->process->rlimits)
		if (text_is(limit->type, type))
			return limit;
	struct oci_rlimit *added = array_push(t->arena, &t->process->rlimits);
	*added = (struct oci_rlimit){type, UINT64_MAX, UINT64_MAX};
	return added;
}

static void tighten_file_size(struct tightener *t)
{
	struct oci_rlimit *limit = rlimit_entry(t, "RLIMIT_FSIZE");
	uint64_t asked = stated_limit((optional_i64){true, (int64_t)limit->hard});
	uint64_t given =
		limit_tighter(asked ? asked : t->profile->limits.file_size, t->ceilings.file_size);

	if (given == asked)
		return;
	given = limit_tighter(given, t->facts->inherited_file_size);
	*limit = (struct oci_rlimit){limit->type, limit_tighter(limit->soft, given), given};
	note_change(t, "process.rlimits[RLIMIT_FSIZE]", spell_size(t->arena, asked),
		    spell_size(t->arena, given), "the profile's limit on the size of a file");
}

uint64_t config_file_size_limit(const struct oci_config *config)
{
	if (config->process)
		for_each(limit, config->process->rlimits)
			if (text_is(limit->type, "RLIMIT_FSIZE"))
				return limit->soft;
	return UINT64_MAX;
}

/* With this limit above zero, a process may make itself real-time, which no CPU quota holds. */
static void forbid_real_time(struct tightener *t)
{
	static const char field[] = "process.rlimits[RLIMIT_RTPRIO]";
	static const char reason[] = "a real-time task escapes the CPU limit";
	size_t count = t->process->rlimits.count;
	struct oci_rlimit *limit = rlimit_entry(t, "RLIMIT_RTPRIO");

	if (t->process->rlimits.count > count)
		note_change(t, field, NOT_SET, "0", reason);
	else if (limit->hard > 0)
		note_refusal(t, field, arena_printf(t->arena, "%" PRIu64, limit->hard), reason,
			     NULL);
	limit->soft = limit->hard = 0;
}

static void inherit_rlimits(struct tightener *t, const struct oci_process *first)
{
	for_each(held, first->rlimits) {
		if (!t->profile->hardened &&
		    !(text_is(held->type, "RLIMIT_FSIZE") && is_bounded(t, file_size)))
			continue;
		size_t count = t->process->rlimits.count;
		struct oci_rlimit *limit = rlimit_entry(t, held->type);
		limit->hard = MIN(limit->hard, held->hard);
		limit->soft = MIN(t->process->rlimits.count > count ? held->soft : limit->soft,
				  limit->hard);
	}
}

void tighten_rlimits(struct tightener *t)
{
	const struct oci_process *first = first_process(t);

	if (t->profile->hardened)
		forbid_real_time(t);
	if (first)
		inherit_rlimits(t, first);
	if (is_bounded(t, file_size))
		tighten_file_size(t);
}

/* Kubernetes lowers the score unasked, so a low one is raised and not refused. */
void tighten_oom_score(struct tightener *t)
{
	const struct oci_process *first = first_process(t);
	optional_int *score = &t->process->oom_score_adj;
	int lowest = first && first->oom_score_adj.set ? first->oom_score_adj.value : 0;
	int asked = score->set ? score->value : t->facts->inherited_oom_score;

	if (asked >= lowest && (score->set || !first || !first->oom_score_adj.set))
		return;
	note_change(t, "process.oomScoreAdj",
		    arena_printf(t->arena, "%d%s", asked, score->set ? "" : " (inherited)"), "0",
		    "the host's processes must not be killed in the workload's place");
	set_optional(*score, lowest);
}

void tighten_environment(struct tightener *t)
{
	static const char *const names[] = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"};
	const struct oci_process *first = first_process(t);
	uint64_t millicpus =
		cpu_millicpus(first ? &t->running->os.resources.cpu : &t->resources->cpu);

	for_each_in_array(name, names) {
		if (millicpus == 0 || environment_get(&t->process->env, *name))
			continue;
		const char *threads = first ? environment_get(&first->env, *name) : NULL;
		if (!threads)
			threads = arena_printf(t->arena, "%" PRIu64, howmany(millicpus, 1000));
		*array_push(t->arena, &t->process->env) =
			arena_printf(t->arena, "%s=%s", *name, threads);
		note_change(t, arena_printf(t->arena, "process.env[%s]", *name), NOT_SET, threads,
			    "thread pools follow the CPU limit");
	}
}

void refuse_priorities(struct tightener *t)
{
	static const char reason[] = "it puts the workload ahead of the host's own processes";
	const struct oci_scheduler *scheduler = t->process->scheduler;
	const struct oci_io_priority *io = t->process->io_priority;

	if (scheduler && !text_is(scheduler->policy, "SCHED_OTHER") &&
	    !text_is(scheduler->policy, "SCHED_BATCH") && !text_is(scheduler->policy, "SCHED_IDLE"))
		note_refusal(t, "process.scheduler.policy", scheduler->policy,
			     "only SCHED_OTHER, SCHED_BATCH and SCHED_IDLE keep to the CPU limit",
			     NULL);
	if (scheduler && scheduler->nice < 0)
		note_refusal(t, "process.scheduler.nice",
			     arena_printf(t->arena, "%d", scheduler->nice), reason, NULL);
	for_each(limit, t->process->rlimits)
		if (text_is(limit->type, "RLIMIT_NICE") && limit->hard > NICE_ZERO_AS_RLIMIT)
			note_refusal(t, "process.rlimits[RLIMIT_NICE]",
				     arena_printf(t->arena, "%" PRIu64, limit->hard), reason, NULL);
	if (io && !text_is(io->class, "IOPRIO_CLASS_BE") &&
	    !text_is(io->class, "IOPRIO_CLASS_IDLE"))
		note_refusal(t, "process.ioPriority.class", io->class, reason, NULL);
}

/* Labels and priorities have no order by which to take the tighter, so the container's hold. */
void inherit_confinement(struct tightener *t)
{
	const struct oci_process *first = first_process(t);
	struct oci_process *process = t->process;

	if (first->apparmor_profile)
		process->apparmor_profile = first->apparmor_profile;
	if (first->selinux_label)
		process->selinux_label = first->selinux_label;
	if (first->scheduler)
		process->scheduler = first->scheduler;
	if (first->io_priority)
		process->io_priority = first->io_priority;
}
