/* Which of gVisor's trace points an audit turns on. decoder.h says why these. */
#include <linux/seccomp.h>

#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"
#include "runtime/tiers/gvisor/audit/audit.h"

/* runsc 20240729 has no point for a later one. */
#define LAST_TRACED_CALL 441

/* The fields of a context that hold no text. */
#define NUMBERS "thread_id group_id credentials"

static const struct point {
	const char *name;
	const char *context, *optional;
} points[] = {
	{"container/start", NUMBERS},
	{"sentry/clone", NUMBERS},
	{"sentry/execve", NUMBERS},
	{"syscall/execve/enter", NUMBERS},
	{"syscall/execveat/enter", NUMBERS},
	{"syscall/connect/enter", NUMBERS},
	{"syscall/openat/enter", NUMBERS " cwd process_name", "fd_path"},
#ifdef __x86_64__
	{"syscall/open/enter", NUMBERS " cwd process_name"},
	{"syscall/creat/enter", NUMBERS " cwd process_name"},
#endif
};

/* Those that the decoder follows, and those whose refusal has a line. Not the frequent `stat`. */
// clang-format off
static const short followed_calls[] = {
	CALL_execve, CALL_execveat, CALL_socket,
	CALL_open, CALL_creat, CALL_openat, CALL_openat2, CALL_truncate, CALL_chdir, CALL_chroot,
	CALL_mkdir, CALL_mkdirat, CALL_mknod, CALL_mknodat, CALL_symlink, CALL_symlinkat,
	CALL_link, CALL_linkat, CALL_unlink, CALL_unlinkat, CALL_rmdir,
	CALL_rename, CALL_renameat, CALL_renameat2,
	CALL_chmod, CALL_fchmod, CALL_fchmodat, CALL_utime, CALL_utimes, CALL_utimensat,
	CALL_chown, CALL_lchown, CALL_fchown, CALL_fchownat,
	CALL_setuid, CALL_setreuid, CALL_setresuid,
	CALL_setgid, CALL_setregid, CALL_setresgid, CALL_setgroups,
	CALL_kill, CALL_setpriority, CALL_sched_setscheduler, CALL_setrlimit, CALL_prlimit64,
	CALL_mlock, CALL_mlockall,
	/* The allowlist denies these by their arguments. */
	CALL_clone, CALL_unshare,
};
// clang-format on

static void add_point(struct arena *arena, struct json *list, const struct point *point)
{
	struct json *entry = json_add(arena, list, NULL, JSON_OBJECT);
	const string_list context = split_words(arena, point->context ?: "");
	const string_list optional = split_words(arena, point->optional ?: "");

	json_add_text(arena, entry, "name", point->name);
	json_add_list(arena, entry, "context_fields", &context);
	json_add_list(arena, entry, "optional_fields", &optional);
}

static void add_call(struct arena *arena, struct json *list, int number, const char *moment)
{
	const char *name = arena_printf(arena, "syscall/sysno/%d/%s", number, moment);

	add_point(arena, list, &(struct point){name, NUMBERS});
}

static bool is_followed(int number)
{
	for_each_in_array(call, followed_calls)
		if (*call == number)
			return true;
	return false;
}

static bool is_off_the_allowlist(const struct syscall_filter *allowlist, int number)
{
	const struct seccomp_data call = {number, NATIVE_AUDIT_ARCH};

	return allowlist->decisions &&
	       decide(allowlist->decisions, &call) == (SECCOMP_RET_ERRNO | EPERM);
}

static int add_calls(struct arena *arena, const struct profile *profile, struct json *list,
		     struct error *err)
{
	const struct allowlist_options options = {&profile->allow_syscalls};
	struct syscall_filter allowlist = {};

	if (profile->hardened && filter_from_allowlist(arena, &options, &allowlist, err) < 0)
		return err->code;
	for (int number = 0; number <= LAST_TRACED_CALL; number++) {
		/* gVisor gives a call's exit the context that was asked for its entry. */
		if (is_followed(number))
			add_call(arena, list, number, "enter");
		if (is_followed(number) || is_off_the_allowlist(&allowlist, number))
			add_call(arena, list, number, "exit");
	}
	return 0;
}

static void add_sink(struct arena *arena, struct json *list, const char *endpoint)
{
	struct json *sink = json_add(arena, list, NULL, JSON_OBJECT);
	struct json *config = json_add(arena, sink, "config", JSON_OBJECT);

	json_add_text(arena, sink, "name", "remote");
	json_add_text(arena, config, "endpoint", endpoint);
	/* While the socket is full, the guest's call waits: for as good as ever. */
	json_add_unsigned(arena, config, "retries", 1ULL << 50);
	json_add_text(arena, config, "backoff_max", "2ms");
}

int gvisor_trace_points(struct arena *arena, const struct plan *plan, const char *endpoint,
			struct json **config, struct error *err)
{
	*config = json_add(arena, NULL, NULL, JSON_OBJECT);
	struct json *session = json_add(arena, *config, "trace_session", JSON_OBJECT);
	struct json *list = json_add(arena, session, "points", JSON_ARRAY);

	/* The only name that gVisor takes. */
	json_add_text(arena, session, "name", "Default");
	add_sink(arena, json_add(arena, session, "sinks", JSON_ARRAY), endpoint);
	for_each_in_array(point, points)
		add_point(arena, list, point);
	return add_calls(arena, plan->profile, list, err);
}
