#include "runtime/plan/names.h"

#include <linux/ioprio.h>
#include <linux/mempolicy.h>
#include <linux/sched.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/resource.h>

#include "base/text.h"

// clang-format off
#define NAMED(constant) {#constant, constant}
// clang-format on

const struct named_value rlimit_names[] = {
	NAMED(RLIMIT_AS),
	NAMED(RLIMIT_CORE),
	NAMED(RLIMIT_CPU),
	NAMED(RLIMIT_DATA),
	NAMED(RLIMIT_FSIZE),
	NAMED(RLIMIT_LOCKS),
	NAMED(RLIMIT_MEMLOCK),
	NAMED(RLIMIT_MSGQUEUE),
	NAMED(RLIMIT_NICE),
	NAMED(RLIMIT_NOFILE),
	NAMED(RLIMIT_NPROC),
	NAMED(RLIMIT_RSS),
	NAMED(RLIMIT_RTPRIO),
	NAMED(RLIMIT_RTTIME),
	NAMED(RLIMIT_SIGPENDING),
	NAMED(RLIMIT_STACK),
	{},
};

/* SCHED_ISO is reserved in the kernel, which refuses it. */
const struct named_value scheduler_policy_names[] = {
	{"SCHED_OTHER", SCHED_NORMAL},
	NAMED(SCHED_FIFO),
	NAMED(SCHED_RR),
	NAMED(SCHED_BATCH),
	{"SCHED_ISO", 4},
	NAMED(SCHED_IDLE),
	NAMED(SCHED_DEADLINE),
	{},
};

const struct named_value scheduler_flag_names[] = {
	NAMED(SCHED_FLAG_RESET_ON_FORK),  NAMED(SCHED_FLAG_RECLAIM),
	NAMED(SCHED_FLAG_DL_OVERRUN),	  NAMED(SCHED_FLAG_KEEP_POLICY),
	NAMED(SCHED_FLAG_KEEP_PARAMS),	  NAMED(SCHED_FLAG_UTIL_CLAMP_MIN),
	NAMED(SCHED_FLAG_UTIL_CLAMP_MAX), {},
};

const struct named_value io_class_names[] = {
	NAMED(IOPRIO_CLASS_RT),
	NAMED(IOPRIO_CLASS_BE),
	NAMED(IOPRIO_CLASS_IDLE),
	{},
};

const struct named_value personality_names[] = {{"LINUX", PER_LINUX}, {"LINUX32", PER_LINUX32}, {}};

const struct named_value memory_policy_names[] = {
	NAMED(MPOL_DEFAULT),	NAMED(MPOL_BIND),
	NAMED(MPOL_INTERLEAVE), {"MPOL_WEIGHTED_INTERLEAVE", 6},
	NAMED(MPOL_PREFERRED),	NAMED(MPOL_PREFERRED_MANY),
	NAMED(MPOL_LOCAL),	{},
};

const struct named_value memory_policy_flag_names[] = {
	NAMED(MPOL_F_NUMA_BALANCING),
	NAMED(MPOL_F_RELATIVE_NODES),
	NAMED(MPOL_F_STATIC_NODES),
	{},
};

const struct named_value propagation_names[] = {
	{"private", MS_PRIVATE},
	{"rprivate", MS_PRIVATE | MS_REC},
	{"shared", MS_SHARED},
	{"rshared", MS_SHARED | MS_REC},
	{"slave", MS_SLAVE},
	{"rslave", MS_SLAVE | MS_REC},
	{"unbindable", MS_UNBINDABLE},
	{"runbindable", MS_UNBINDABLE | MS_REC},
	{},
};

const struct named_value *named_value_find(const struct named_value *table, const char *name)
{
	for (; table->name; table++)
		if (text_is(table->name, name))
			return table;
	return NULL;
}

int named_value_of(const struct named_value *table, const char *field, const char *name,
		   struct error *err)
{
	const struct named_value *found = named_value_find(table, name);

	if (!found)
		return refuse(err, "%s: unknown value \"%s\"; one that is known is \"%s\"", field,
			      name ?: "", table->name);
	return found->value;
}

int named_flags_of(const struct named_value *table, const char *field, const string_list *names,
		   struct error *err)
{
	int flags = 0;

	for_each(name, *names) {
		int flag = named_value_of(table, field, *name, err);
		if (flag < 0)
			return flag;
		flags |= flag;
	}
	return flags;
}
