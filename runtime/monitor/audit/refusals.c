#include "runtime/monitor/audit/refusals.h"

#include <linux/capability.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/monitor/audit/root_writes.h"
#include "runtime/plan/plan.h"

#define RING_SIZE (128 << 10)
#define RECORDS_AT_A_TIME 256
#define MAX_DESCRIBED 256
#define NONE (-1)

/* The calls that are watched. Where a call has two paths, the new name is the one that counts. */
static const struct watched_call {
	short number;
	/* That EPERM means. For a call on a file, EACCES means CAP_DAC_OVERRIDE. */
	short capability;
	/* The arguments that name a file: a descriptor, a path from there, or both. */
	short descriptor, path;
	bool sets_attributes;
	/* The argument with a file's new mode, or 0. */
	short mode;
} watched_calls[] = {
// clang-format off
#define PATH(index) NONE, index
#define AT(index) index, (index) + 1
#define DESCRIPTOR 0, NONE
#define NO_FILE NONE, NONE
	{CALL_open, NONE, PATH(0)}, {CALL_creat, NONE, PATH(0)}, {CALL_truncate, NONE, PATH(0)},
	{CALL_openat, NONE, AT(0)}, {CALL_openat2, NONE, AT(0)},
	{CALL_mkdir, NONE, PATH(0)}, {CALL_mkdirat, NONE, AT(0)},
	{CALL_symlink, NONE, PATH(1)}, {CALL_symlinkat, NONE, AT(1)},
	{CALL_link, NONE, PATH(1)}, {CALL_linkat, NONE, AT(2)},
	{CALL_chdir, NONE, PATH(0)}, {CALL_stat, NONE, PATH(0)}, {CALL_lstat, NONE, PATH(0)},
	{CALL_newfstatat, NONE, AT(0)}, {CALL_statx, NONE, AT(0)},
	{CALL_mknod, CAP_MKNOD, PATH(0)}, {CALL_mknodat, CAP_MKNOD, AT(0)},
	{CALL_unlink, CAP_FOWNER, PATH(0)}, {CALL_rmdir, CAP_FOWNER, PATH(0)},
	{CALL_unlinkat, CAP_FOWNER, AT(0)}, {CALL_rename, CAP_FOWNER, PATH(1)},
	{CALL_renameat, CAP_FOWNER, AT(2)}, {CALL_renameat2, CAP_FOWNER, AT(2)},
	{CALL_chmod, CAP_FOWNER, PATH(0), true, 1}, {CALL_fchmod, CAP_FOWNER, DESCRIPTOR, true, 1},
	{CALL_fchmodat, CAP_FOWNER, AT(0), true, 2}, {CALL_fchmodat2, CAP_FOWNER, AT(0), true, 2},
	{CALL_utime, CAP_FOWNER, PATH(0), true}, {CALL_utimes, CAP_FOWNER, PATH(0), true},
	{CALL_utimensat, CAP_FOWNER, AT(0), true},
	{CALL_chown, CAP_CHOWN, PATH(0), true}, {CALL_lchown, CAP_CHOWN, PATH(0), true},
	{CALL_fchown, CAP_CHOWN, DESCRIPTOR, true}, {CALL_fchownat, CAP_CHOWN, AT(0), true},
	{CALL_chroot, CAP_SYS_CHROOT, PATH(0)},
	{CALL_setuid, CAP_SETUID, NO_FILE}, {CALL_setreuid, CAP_SETUID, NO_FILE},
	{CALL_setresuid, CAP_SETUID, NO_FILE},
	{CALL_setgid, CAP_SETGID, NO_FILE}, {CALL_setregid, CAP_SETGID, NO_FILE},
	{CALL_setresgid, CAP_SETGID, NO_FILE}, {CALL_setgroups, CAP_SETGID, NO_FILE},
	{CALL_kill, CAP_KILL, NO_FILE}, {CALL_tgkill, CAP_KILL, NO_FILE},
	{CALL_socket, CAP_NET_RAW, NO_FILE},
	{CALL_setpriority, CAP_SYS_NICE, NO_FILE}, {CALL_sched_setscheduler, CAP_SYS_NICE, NO_FILE},
	{CALL_setrlimit, CAP_SYS_RESOURCE, NO_FILE}, {CALL_prlimit64, CAP_SYS_RESOURCE, NO_FILE},
	{CALL_mlock, CAP_IPC_LOCK, NO_FILE}, {CALL_mlockall, CAP_IPC_LOCK, NO_FILE},
	// clang-format on
};

// clang-format off

/* At sys_exit(registers, result). r7 holds the result, and r8 the path's address. */
static void emit_report_refusal(struct bpf_program *program, const struct refusal_watch *watch,
				int cgroup_map, const struct stat *pid_namespace)
{
	const unsigned device = major(pid_namespace->st_dev) << 20 | minor(pid_namespace->st_dev);

	EMIT(program,
	     INSN_LOAD(BPF_DW, BPF_REG_7, BPF_REG_1, 8),
	     INSN_SKIP_IF(BPF_JEQ, BPF_REG_7, -EROFS, 4),
	     INSN_SKIP_IF(BPF_JEQ, BPF_REG_7, -EACCES, 3),
	     INSN_RETURN_UNLESS(BPF_JEQ, BPF_REG_7, -EPERM),
	     INSN_LOAD(BPF_DW, BPF_REG_6, BPF_REG_1, 0),
	     INSN_STORE(BPF_DW, BPF_REG_10, TRACED_AT(result), BPF_REG_7));
	emit_return_outside(program, cgroup_map);
	emit_read_registers(program);

	EMIT(program, INSN_LOAD(BPF_W, BPF_REG_1, BPF_REG_10, TRACED_AT(kind.number)));
	for_each_in_array(call, watched_calls) {
		const struct bpf_insn
			no_path = INSN_SET(BPF_REG_8, 0),
			path = INSN_LOAD(BPF_DW, BPF_REG_8, BPF_REG_10, TRACED_AT(arguments) + 8 * call->path);
		int rows_after = (int)(watched_calls + COUNT_OF(watched_calls) - call) - 1;

		EMIT(program,
		     call->path == NONE ? no_path : path,
		     INSN_SKIP_IF(BPF_JEQ, BPF_REG_1, call->number, 2 * rows_after + 2));
	}
	EMIT(program, INSN_RETURN);

	emit_read_caller(program);
	EMIT(program,
	     INSN_WIDE(BPF_REG_1, 0, device, 0),
	     INSN_WIDE(BPF_REG_2, 0, pid_namespace->st_ino, pid_namespace->st_ino >> 32),
	     INSN_ON_STACK(BPF_REG_3, TRACED_AT(task)),
	     INSN_SET(BPF_REG_4, sizeof(struct bpf_pidns_info)),
	     INSN_CALL(get_ns_current_pid_tgid),
	     INSN_ON_STACK(BPF_REG_1, TRACED_AT(path)),
	     INSN_SET(BPF_REG_2, -TRACED_AT(path)),
	     INSN_COPY(BPF_REG_3, BPF_REG_8),
	     INSN_CALL(probe_read_user_str));

	const struct bpf_insn report_write[] = {INSN_REPORT((int)sizeof(struct traced_call), &watch->writes)};
	EMIT(program, INSN_SKIP_IF(BPF_JNE, BPF_REG_7, -EROFS, COUNT_OF(report_write)));
	bpf_program_append(program, report_write, sizeof(report_write));
	EMIT(program, INSN_REPORT((int)sizeof(struct traced_call), &watch->capabilities));
}

// clang-format on

static int attach(struct refusal_watch *watch)
{
	const struct container *container = watch->init.container;
	const char *link = arena_printf(container->arena, "/proc/%d/ns/pid", watch->init.pid);
	auto_close int cgroup_map = traced_cgroup_map(container);
	struct bpf_program program = {};
	struct stat pid_namespace;

	if (cgroup_map < 0)
		return cgroup_map;
	int result = or_errno(stat(link, &pid_namespace))
			     ?: bpf_trace_open(RING_SIZE, &watch->writes)
			     ?: bpf_trace_open(RING_SIZE, &watch->capabilities);
	if (result < 0)
		return result;
	emit_report_refusal(&program, watch, cgroup_map, &pid_namespace);
	return bpf_trace_tracepoint(&watch->writes, "sys_exit", program.code, program.count);
}

int refusal_watch_open(struct refusal_watch *watch, struct error *err)
{
	int result = attach(watch);

	return result < 0 ? fail(err, result, "trace the refused system calls") : 0;
}

void refusal_watch_close(struct refusal_watch *watch)
{
	bpf_trace_close(&watch->writes);
	bpf_trace_close(&watch->capabilities);
}

static const struct watched_call *find_watched(const struct traced_call *call)
{
	for_each_in_array(watched, watched_calls)
		if (watched->number == call->kind.number && watched->number != NO_CALL)
			return watched;
	return NULL;
}

static bool is_cut(const struct traced_call *call)
{
	return strlen(call->path) == sizeof(call->path) - 1;
}

/* A relative path stays so if its process is gone by now. NULL if none is known. */
static const char *find_path(const struct refusal_watch *watch, const struct traced_call *call,
			     const struct watched_call *watched)
{
	struct arena *arena = &watch->init.log->arena;
	int from =
		watched->descriptor == NONE ? AT_FDCWD : (int)call->arguments[watched->descriptor];

	if (watched->descriptor == NONE && watched->path == NONE)
		return NULL;
	if (call->path[0] == '/')
		return call->path;
	if (!call->task.pid)
		return *call->path ? call->path : NULL;
	auto_close int process = open_in_root(
		watch->init.space->root, arena_printf(arena, "/proc/%u", call->task.pid), O_PATH);
	const char *link = from == AT_FDCWD ? "cwd" : arena_printf(arena, "fd/%d", from);
	const char *base = process < 0 ? NULL : path_read_link(arena, process, link);

	return base && *base == '/' ? path_clean(arena, path_absolute(arena, base, call->path))
				    : call->path;
}

static void add_path(struct audit_log *log, struct json *line, const struct traced_call *call,
		     const char *path)
{
	if (path)
		json_add_text(&log->arena, line, "path", path);
	if (path && is_cut(call))
		json_add_bool(&log->arena, line, "truncated", true);
}

static void log_write(struct refusal_watch *watch, const struct traced_call *call,
		      const struct watched_call *watched)
{
	const struct watched_init *init = &watch->init;
	struct arena *arena = &init->log->arena, *lasting = init->container->arena;
	struct json *line = audit_line_begin(init->log, AUDIT_WRITE_DENIED);
	const char *path = find_path(watch, call, watched);

	add_path(init->log, line, call, path);
	if (!path)
		json_add(arena, line, "path", JSON_NULL);
	traced_call_describe(call, init->log, line);
	if (path && *path == '/' && !is_cut(call) && !write_is_dispensable(path) &&
	    watch->described.count < MAX_DESCRIBED) {
		struct write_place place =
			write_place_find(arena, init->space, path, watched->sets_attributes);

		if (!string_list_has(&watch->described, place.folder)) {
			*array_push(lasting, &watch->described) =
				arena_string(lasting, place.folder);
			write_place_describe(arena, init->space, &place, NULL, line);
		}
	}
	audit_line_end(init->log, line);
}

/* Root alone starts with capabilities, so only root can miss one. */
static bool could_use(const struct oci_config *config, uint32_t host_uid, int capability)
{
	const struct oci_capabilities *sets =
		config->process ? config->process->capabilities : NULL;

	if (sets)
		for_each(name, sets->bounding)
			if (capability_number(*name) == capability)
				return false;
	return plan_host_id(&config->os.uid_mappings, 0) == host_uid;
}

static int infer_capability(const struct traced_call *call, const struct watched_call *watched)
{
	const int domain = (int)call->arguments[0];

	/* The allowlist refuses these too, and has a line of its own. */
	if (watched->mode && call->arguments[watched->mode] & (S_ISUID | S_ISGID))
		return NONE;
	if (watched->number == CALL_socket && domain != AF_INET && domain != AF_INET6)
		return NONE;
	if (call->result == -EPERM || watched->number == CALL_setpriority)
		return watched->capability;
	return watched->path == NONE ? NONE : CAP_DAC_OVERRIDE;
}

static void log_capability(const struct refusal_watch *watch, const struct traced_call *call,
			   const struct watched_call *watched)
{
	struct audit_log *log = watch->init.log;
	int capability = infer_capability(call, watched);

	if (capability == NONE || !could_use(watch->init.container->config, call->uid, capability))
		return;
	const char *path = find_path(watch, call, watched);
	/* The kernel's own files refuse for many reasons. */
	if (path && path_is_kernels(path) && capability == CAP_DAC_OVERRIDE) {
		arena_release(&log->arena);
		return;
	}
	struct json *line = audit_line_begin(log, AUDIT_CAPABILITY_DENIED);
	json_add_text(&log->arena, line, "capability", known_capabilities[capability]);
	traced_call_describe(call, log, line);
	add_path(log, line, call, path);
	audit_line_end(log, line);
}

void refusal_watch_log(struct refusal_watch *watch, const struct traced_call *call)
{
	const struct watched_call *watched = find_watched(call);

	if (watched && call->result == -EROFS)
		log_write(watch, call, watched);
	else if (watched && (call->result == -EPERM || call->result == -EACCES))
		log_capability(watch, call, watched);
}

bool refusal_watch_advance(struct refusal_watch *watch)
{
	struct traced_call call;
	bool more = true;

	for (int i = 0; more && i < RECORDS_AT_A_TIME; i++) {
		more = bpf_ring_take(&watch->writes.ring, &call, sizeof(call));
		if (more)
			refusal_watch_log(watch, &call);
		if (bpf_ring_take(&watch->capabilities.ring, &call, sizeof(call))) {
			refusal_watch_log(watch, &call);
			more = true;
		}
	}
	return more;
}
