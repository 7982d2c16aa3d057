#include "spec/config.h"

/* To the kernel, the highest id means "leave it as it is": the process would stay root. */
static const struct schema id = SCHEMA_INTEGER(uint32_t, 0, UINT32_MAX - 1);
static const struct schema mode_bits = SCHEMA_INTEGER(uint32_t, 0, 0777);
static const struct schema optional_mode_bits = SCHEMA_OPTIONAL(mode_bits);

STRUCT_SCHEMA(user, struct oci_user) = {
	SCHEMA_FIELD(struct oci_user, uid, "uid", id, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_user, gid, "gid", id, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_user, umask, "umask", optional_mode_bits),
	SCHEMA_FIELD(struct oci_user, additional_gids, "additionalGids", SCHEMA_ARRAY(id)),
	SCHEMA_FIELD(struct oci_user, username, "username", schema_string),
	{},
};

STRUCT_SCHEMA(console_size, struct oci_console_size) = {
	SCHEMA_FIELD(struct oci_console_size, height, "height", schema_u16, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_console_size, width, "width", schema_u16, SCHEMA_ALWAYS),
	{},
};

STRUCT_SCHEMA(capabilities, struct oci_capabilities) = {
	SCHEMA_FIELD(struct oci_capabilities, bounding, "bounding", schema_string_list),
	SCHEMA_FIELD(struct oci_capabilities, effective, "effective", schema_string_list),
	SCHEMA_FIELD(struct oci_capabilities, inheritable, "inheritable", schema_string_list),
	SCHEMA_FIELD(struct oci_capabilities, permitted, "permitted", schema_string_list),
	SCHEMA_FIELD(struct oci_capabilities, ambient, "ambient", schema_string_list),
	{},
};
static const struct schema capabilities_pointer = SCHEMA_POINTER(capabilities);

STRUCT_SCHEMA(rlimit, struct oci_rlimit) = {
	SCHEMA_FIELD(struct oci_rlimit, type, "type", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_rlimit, hard, "hard", schema_u64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_rlimit, soft, "soft", schema_u64, SCHEMA_ALWAYS),
	{},
};

static const struct schema niceness = SCHEMA_INTEGER(int, -20, 19);
static const struct schema static_priority = SCHEMA_INTEGER(int, 0, 99);
STRUCT_SCHEMA(scheduler, struct oci_scheduler) = {
	SCHEMA_FIELD(struct oci_scheduler, policy, "policy", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_scheduler, nice, "nice", niceness),
	SCHEMA_FIELD(struct oci_scheduler, priority, "priority", static_priority),
	SCHEMA_FIELD(struct oci_scheduler, flags, "flags", schema_string_list),
	SCHEMA_FIELD(struct oci_scheduler, runtime, "runtime", schema_u64),
	SCHEMA_FIELD(struct oci_scheduler, deadline, "deadline", schema_u64),
	SCHEMA_FIELD(struct oci_scheduler, period, "period", schema_u64),
	{},
};

static const struct schema io_level = SCHEMA_INTEGER(int, 0, 7);
STRUCT_SCHEMA(io_priority, struct oci_io_priority) = {
	SCHEMA_FIELD(struct oci_io_priority, class, "class", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_io_priority, priority, "priority", io_level, SCHEMA_ALWAYS),
	{},
};

STRUCT_SCHEMA(affinity, struct oci_cpu_affinity) = {
	SCHEMA_FIELD(struct oci_cpu_affinity, initial, "initial", schema_string),
	SCHEMA_FIELD(struct oci_cpu_affinity, final, "final", schema_string),
	{},
};

static const struct schema oom_score = SCHEMA_INTEGER(int, -1000, 1000);
static const struct schema optional_oom_score = SCHEMA_OPTIONAL(oom_score);

static const struct schema_field process_fields[] = {
	SCHEMA_FIELD(struct oci_process, terminal, "terminal", schema_bool, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_process, console_size, "consoleSize", SCHEMA_POINTER(console_size)),
	SCHEMA_FIELD(struct oci_process, user, "user", user, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_process, args, "args", schema_string_list),
	SCHEMA_FIELD(struct oci_process, command_line, "commandLine", schema_string),
	SCHEMA_FIELD(struct oci_process, env, "env", schema_string_list),
	SCHEMA_FIELD(struct oci_process, cwd, "cwd", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_process, capabilities, "capabilities", capabilities_pointer),
	SCHEMA_FIELD(struct oci_process, rlimits, "rlimits", SCHEMA_ARRAY(rlimit)),
	SCHEMA_FIELD(struct oci_process, no_new_privileges, "noNewPrivileges", schema_bool),
	SCHEMA_FIELD(struct oci_process, apparmor_profile, "apparmorProfile", schema_string),
	SCHEMA_FIELD(struct oci_process, selinux_label, "selinuxLabel", schema_string),
	SCHEMA_FIELD(struct oci_process, oom_score_adj, "oomScoreAdj", optional_oom_score),
	SCHEMA_FIELD(struct oci_process, scheduler, "scheduler", SCHEMA_POINTER(scheduler)),
	SCHEMA_FIELD(struct oci_process, io_priority, "ioPriority", SCHEMA_POINTER(io_priority)),
	SCHEMA_FIELD(struct oci_process, exec_cpu_affinity, "execCPUAffinity", affinity),
	{},
};
const struct schema oci_process_schema = SCHEMA_STRUCT(struct oci_process, process_fields);
