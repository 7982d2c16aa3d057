#include "tests/unit/unit.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "runtime/linux/seccomp/calls.h"
#include "tests/unit/bpf.h"

#define DENIED FAILS_WITH(EPERM)
#define UNKNOWN FAILS_WITH(ENOSYS)
#define HIGH_BIT (1ULL << 32)
#define NAMES(...)                                                                       \
	&(string_list)                                                                   \
	{                                                                                \
		(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})) \
	}

static struct syscall_filter *allowlist(struct arena *arena, struct allowlist_options options)
{
	struct syscall_filter *filter = arena_new(arena, struct syscall_filter);
	struct error *err = arena_new(arena, struct error);

	assert_ok(filter_from_allowlist(arena, &options, filter, err));
	return filter;
}

TEST(seccomp_table_agrees_with_libseccomp)
{
	size_t compared = 0;

	for (int number = 0; number < CALL_NUMBER_LIMIT; number++) {
		char *theirs = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
		const char *ours = syscall_name(number);
		if (ours)
			assert_int_equal(syscall_find(ours)->number, number);
		if (ours && theirs) {
			assert_string_equal(ours, theirs);
			compared++;
		}
		free(theirs);
	}
	assert_true(compared > 280);
	assert_null(syscall_name(NO_CALL));
	assert_null(syscall_find("no_such_call"));
}

TEST(seccomp_allowlist_tells_denied_from_unknown)
{
	static const int denied[] = {
		CALL_mount,	     CALL_umount2,
		CALL_pivot_root,     CALL_fsopen,
		CALL_open_tree,	     CALL_open_tree_attr,
		CALL_move_mount,     CALL_mount_setattr,
		CALL_setns,	     CALL_bpf,
		CALL_io_uring_setup, CALL_keyctl,
		CALL_add_key,	     CALL_request_key,
		CALL_userfaultfd,    CALL_perf_event_open,
		CALL_init_module,    CALL_finit_module,
		CALL_kexec_load,     CALL_open_by_handle_at,
	};
	struct syscall_filter *filter = allowlist(arena, (struct allowlist_options){});

	for_each_in_array(call, denied)
		assert_int_equal(verdict_on(filter, *call), DENIED);
	for (int number = -2; number < 2 * CALL_NUMBER_LIMIT; number++)
		assert_int_equal(verdict_on(filter, number) == UNKNOWN,
				 !syscall_name(number) || number == CALL_clone3);
	assert_int_equal(verdict_on(filter, CALL_ptrace), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_seccomp, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER),
			 ALLOWED);
	assert_int_equal(filter->flags, 0);
}

TEST(seccomp_allowlist_denies_other_abis)
{
	struct syscall_filter *filter =
		allowlist(arena, (struct allowlist_options){.reports_denials = true});

	for (int number = 0; number < 2 * CALL_NUMBER_LIMIT; number++) {
		assert_int_equal(bpf_run(filter, &(struct seccomp_data){number, AUDIT_ARCH_I386}),
				 DENIED);
		assert_int_equal(bpf_run(filter, &(struct seccomp_data){number, AUDIT_ARCH_ARM}),
				 DENIED);
		assert_int_equal(verdict_on(filter, X32_CALL_BASE + number),
				 NATIVE_NUMBER(DENIED, UNKNOWN));
	}
}

TEST(seccomp_allowlist_judges_arguments)
{
	static const struct {
		uint32_t verdict;
		int call;
		uint64_t arguments[3];
	} cases[] = {
		{ALLOWED, CALL_clone, {CLONE_VM | CLONE_VFORK | SIGCHLD}},
		{DENIED, CALL_clone, {CLONE_NEWUSER | SIGCHLD}},
		{DENIED, CALL_clone, {CLONE_NEWCGROUP}},
		{ALLOWED, CALL_unshare, {CLONE_FILES | CLONE_FS}},
		{DENIED, CALL_unshare, {CLONE_FILES | CLONE_NEWNS}},
		{DENIED, CALL_unshare, {0x80 /* a time namespace */}},
		{FAILS_WITH(ENOSPC), CALL_pkey_alloc},
		{ALLOWED, CALL_ioctl, {0, TCGETS}},
		{DENIED, CALL_ioctl, {0, TIOCSTI}},
		{DENIED, CALL_ioctl, {0, TIOCLINUX}},
		{ALLOWED, CALL_personality, {0xffffffff}},
		{ALLOWED, CALL_personality, {ADDR_NO_RANDOMIZE}},
		{DENIED, CALL_personality, {READ_IMPLIES_EXEC}},
		{ALLOWED, CALL_socket, {AF_UNIX}},
		{ALLOWED, CALL_socket, {AF_INET}},
		{ALLOWED, CALL_socket, {AF_INET6}},
		{ALLOWED, CALL_socket, {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
		{DENIED, CALL_socket, {AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER}},
		{FAILS_WITH(EPROTONOSUPPORT), CALL_socket, {AF_NETLINK, SOCK_RAW, NETLINK_AUDIT}},
		{DENIED, CALL_socket, {AF_INET, SOCK_STREAM, 256 /* IPPROTO_SMC */}},
		{DENIED, CALL_socket, {AF_INET6, SOCK_STREAM, 256}},
		{DENIED, CALL_socket, {AF_PACKET}},
		{DENIED, CALL_socket, {AF_VSOCK}},
		{DENIED, CALL_socket, {AF_ALG}},
		{ALLOWED, CALL_socketpair, {AF_UNIX}},
		{DENIED, CALL_socketpair, {AF_TIPC}},
	};
	struct syscall_filter *filter = allowlist(arena, (struct allowlist_options){});

	for_each_in_array(one, cases) {
		const uint64_t *given = one->arguments;
		assert_int_equal(verdict_on(filter, one->call, given[0], given[1], given[2]),
				 one->verdict);
		assert_int_equal(verdict_on(filter, one->call, given[0] | HIGH_BIT,
					    given[1] | HIGH_BIT, given[2] | HIGH_BIT),
				 one->verdict);
	}
}

TEST(seccomp_allowlist_takes_a_profiles_calls)
{
	struct allowlist_options options = {NAMES("io_uring_setup", "socket", "iopl")};
	struct syscall_filter *filter = allowlist(arena, options);

	assert_int_equal(verdict_on(filter, CALL_io_uring_setup), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_socket, AF_VSOCK), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_io_uring_enter), DENIED);

	options.also_allowed = NAMES("io_urign_setup");
	assert_refused(filter_from_allowlist(arena, &options, filter, err),
		       "\"io_urign_setup\"; the nearest is \"io_uring_setup\"");
}

TEST(seccomp_allowlist_forbids_modes_whatever_the_profile_allows)
{
	struct syscall_filter *open = allowlist(arena, (struct allowlist_options){});
	struct syscall_filter *filter = allowlist(
		arena,
		(struct allowlist_options){NAMES("fchmod", "openat2", "io_uring_setup"), S_ISUID});

	assert_int_equal(verdict_on(open, CALL_fchmod, 3, 04755), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_fchmod, 3, 04755), DENIED);
	assert_int_equal(verdict_on(filter, CALL_fchmod, 3, 03755), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_fchmodat, 3, 0, 04755), DENIED);
	assert_int_equal(verdict_on(filter, CALL_fchmodat2, 3, 0, 04755), DENIED);
	assert_int_equal(verdict_on(filter, CALL_mknodat, 3, 0, S_IFREG | 04755), DENIED);
	assert_int_equal(verdict_on(filter, CALL_openat, 3, 0, O_CREAT, 04755), DENIED);
	assert_int_equal(verdict_on(filter, CALL_openat, 3, 0, O_TMPFILE, 04755), DENIED);
	assert_int_equal(verdict_on(filter, CALL_openat, 3, 0, O_CREAT, 0755), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_openat, 3, 0, O_DIRECTORY, 04755), ALLOWED);
	assert_int_equal(verdict_on(open, CALL_openat2), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_openat2), UNKNOWN);
	assert_int_equal(verdict_on(filter, CALL_io_uring_setup), DENIED);
}

TEST(seccomp_allowlist_reports_denials_to_one_listener_only)
{
	struct syscall_filter *filter = allowlist(
		arena, (struct allowlist_options){NAMES("seccomp"), .reports_denials = true});

	assert_int_equal(filter->flags, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	assert_int_equal(verdict_on(filter, CALL_mount), SECCOMP_RET_USER_NOTIF);
	assert_int_equal(verdict_on(filter, CALL_clone3), UNKNOWN);
	assert_int_equal(verdict_on(filter, CALL_seccomp, 1, 0), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_seccomp, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER),
			 SECCOMP_RET_USER_NOTIF);
}

TEST(seccomp_allowlist_asks_the_helper_only_about_a_change_of_mode)
{
	struct syscall_filter *filter =
		allowlist(arena, (struct allowlist_options){NAMES("seccomp"), S_ISGID,
							    .asks_chmod_helper = true});

	assert_int_equal(filter->flags, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	for (int number = 0; number < CALL_NUMBER_LIMIT; number++)
		assert_int_equal(verdict_on(filter, number, 02755, 02755, 02755, 02755) ==
					 SECCOMP_RET_USER_NOTIF,
				 number == CALL_chmod || number == CALL_fchmod ||
					 number == CALL_fchmodat || number == CALL_fchmodat2);
	assert_int_equal(verdict_on(filter, CALL_fchmod, 3, 0755), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_openat, 3, 0, O_CREAT, 02755), DENIED);
	assert_int_equal(verdict_on(filter, CALL_seccomp, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER),
			 DENIED);
}
