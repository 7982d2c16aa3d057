#include "tests/unit/unit.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/rules.h"
#include "tests/unit/bpf.h"

#define ALLOW_BUT(rules) "'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': [" rules "]"
#define DENY(name) "{'names': ['" name "'], 'action': 'SCMP_ACT_ERRNO'}"
#define ALLOW(name) "{'names': ['" name "'], 'action': 'SCMP_ACT_ALLOW'}"
#define DENY_IF(name, conditions) \
	"{'names': ['" name "'], 'action': 'SCMP_ACT_ERRNO', 'args': [" conditions "]}"
#define EQUALS(index, value) "{'index': " #index ", 'value': " #value ", 'op': 'SCMP_CMP_EQ'}"
#define NOTIFY(name) ALLOW_BUT("{'names': ['" name "'], 'action': 'SCMP_ACT_NOTIFY'}")
#define EVERY_ABI "'architectures': ['SCMP_ARCH_X86', 'SCMP_ARCH_X32', 'SCMP_ARCH_ARM'], "
#define COMPAT_ARCH NATIVE_NUMBER(AUDIT_ARCH_I386, AUDIT_ARCH_ARM)

static int warnings;

static void count_warning(__attribute__((unused)) const char *message)
{
	warnings++;
}

static int build(struct arena *arena, const char *fields, const char *cache,
		 struct syscall_filter *filter, struct error *err)
{
	const char *text = arena_printf(
		arena, "{'ociVersion': '1.3.0', 'root': {'path': 'r'}, 'linux': {'seccomp': {%s}}}",
		fields);
	struct oci_config config = {};

	assert_ok(schema_decode(arena, "test", &oci_config_schema, unit_json(arena, text), &config,
				err));
	warnings = 0;
	warning_set_handler(count_warning);
	int result = filter_from_config(arena, config.os.seccomp, cache, filter, err);
	warning_set_handler(NULL);
	return result;
}

static struct syscall_filter *cached(struct arena *arena, const char *fields, const char *cache)
{
	struct syscall_filter *filter = arena_new(arena, struct syscall_filter);
	struct error *err = arena_new(arena, struct error);

	assert_ok(build(arena, fields, cache, filter, err));
	return filter;
}

static struct syscall_filter *built(struct arena *arena, const char *fields)
{
	return cached(arena, fields, NULL);
}

TEST(seccomp_config_takes_every_action)
{
	static const struct {
		const char *action;
		uint32_t verdict;
	} cases[] = {
		{"ALLOW'", ALLOWED},
		{"ERRNO'", FAILS_WITH(EPERM)},
		{"ERRNO', 'errnoRet': 0", FAILS_WITH(0)},
		{"ERRNO', 'errnoRet': 22", FAILS_WITH(EINVAL)},
		{"KILL'", SECCOMP_RET_KILL_THREAD},
		{"KILL_THREAD'", SECCOMP_RET_KILL_THREAD},
		{"KILL_PROCESS'", SECCOMP_RET_KILL_PROCESS},
		{"LOG'", SECCOMP_RET_LOG},
		{"NOTIFY'", SECCOMP_RET_USER_NOTIF},
		{"TRACE', 'errnoRet': 7", SECCOMP_RET_TRACE | 7},
		{"TRAP'", SECCOMP_RET_TRAP},
	};

	for_each_in_array(one, cases) {
		struct syscall_filter *filter = built(
			arena, arena_printf(arena,
					    "'listenerPath': '/a', " ALLOW_BUT(
						    "{'names': ['uname'], 'action': 'SCMP_ACT_%s}"),
					    one->action));
		assert_int_equal(verdict_on(filter, CALL_uname), one->verdict);
		assert_int_equal(verdict_on(filter, CALL_read), ALLOWED);
	}
}

TEST(seccomp_config_takes_every_operator)
{
	/* Whether 5, 6 and 7 match the value 6; as a mask, 6 must leave 4. */
	static const char *const cases[][2] = {{"EQ", "-x-"},	    {"NE", "x-x"}, {"LT", "x--"},
					       {"LE", "xx-"},	    {"GT", "--x"}, {"GE", "-xx"},
					       {"MASKED_EQ", "x--"}};

	for_each_in_array(one, cases) {
		struct syscall_filter *filter = built(
			arena,
			arena_printf(
				arena,
				ALLOW_BUT(DENY_IF(
					"kill",
					"{'index': 1, 'value': 6, 'valueTwo': 4, 'op': 'SCMP_CMP_%s'}")),
				(*one)[0]));
		for (int i = 0; i < 3; i++)
			assert_int_equal(verdict_on(filter, CALL_kill, 0, 5 + i) != ALLOWED,
					 (*one)[1][i] == 'x');
	}
}

TEST(seccomp_config_joins_conditions_as_runc_does)
{
	struct syscall_filter *both =
		built(arena, ALLOW_BUT(DENY_IF("kill", EQUALS(0, 1) "," EQUALS(1, 9))));
	struct syscall_filter *either =
		built(arena, ALLOW_BUT(DENY_IF("kill", EQUALS(1, 2) "," EQUALS(1, 9))));

	assert_int_equal(verdict_on(both, CALL_kill, 1, 9), FAILS_WITH(EPERM));
	assert_int_equal(verdict_on(both, CALL_kill, 2, 9), ALLOWED);
	assert_int_equal(verdict_on(either, CALL_kill, 0, 2), FAILS_WITH(EPERM));
	assert_int_equal(verdict_on(either, CALL_kill, 0, 9), FAILS_WITH(EPERM));
	assert_int_equal(verdict_on(either, CALL_kill, 0, 3), ALLOWED);
}

TEST(seccomp_config_refuses_with_the_field)
{
	static const char *const cases[][2] = {
		{"'defaultAction': 'SCMP_ACT_MAYBE'", "defaultAction: unknown action"},
		{"'defaultAction': 'SCMP_ACT_NOTIFY', 'listenerPath': '/a'",
		 "cannot be the default"},
		{"'defaultAction': 'SCMP_ACT_ERRNO', 'defaultErrnoRet': 65536", "out of range"},
		{"'listenerPath': '/a', " NOTIFY("write"), "syscalls[0]: SCMP_ACT_NOTIFY cannot"},
		{NOTIFY("mount"), "listenerPath"},
		{"'architectures': ['SCMP_ARCH_VAX'], " ALLOW_BUT(""), "unknown architecture"},
		{"'flags': ['FAST'], " ALLOW_BUT(""), "flags: unknown flag"},
		{ALLOW_BUT(DENY("uname") "," DENY_IF("kill", EQUALS(6, 1))),
		 "syscalls[1]: the argument"},
		{ALLOW_BUT(DENY_IF("kill", "{'index': 0, 'value': 0, 'op': '=='}")),
		 "unknown operator"},
	};
	struct syscall_filter filter;

	for_each_in_array(one, cases)
		assert_refused(build(arena, (*one)[0], NULL, &filter, err), (*one)[1]);
}

TEST(seccomp_config_sets_flags)
{
#define WITH_FLAG(name) "'listenerPath': '/a', 'flags': ['SECCOMP_FILTER_FLAG_" name "'], "
	assert_int_equal(built(arena, ALLOW_BUT(""))->flags, SECCOMP_FILTER_FLAG_SPEC_ALLOW);
	assert_int_equal(built(arena, WITH_FLAG("LOG") ALLOW_BUT(""))->flags,
			 SECCOMP_FILTER_FLAG_LOG);
	assert_int_equal(built(arena, WITH_FLAG("WAIT_KILLABLE_RECV") ALLOW_BUT(""))->flags, 0);
	assert_int_equal(built(arena, WITH_FLAG("WAIT_KILLABLE_RECV") NOTIFY("mount"))->flags,
			 SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
}

TEST(seccomp_config_kills_an_abi_that_it_does_not_list)
{
	struct seccomp_data call = {CALL_close_range, COMPAT_ARCH};

	assert_int_equal(
		bpf_run(built(arena, "'architectures': ['SCMP_ARCH_S390X'], " ALLOW_BUT("")),
			&call),
		SECCOMP_RET_KILL_THREAD);
	assert_int_equal(bpf_run(built(arena, EVERY_ABI ALLOW_BUT("")), &call), ALLOWED);
}

TEST(seccomp_config_answers_enosys_for_newer_calls)
{
	struct syscall_filter *filter =
		built(arena, EVERY_ABI "'defaultAction': 'SCMP_ACT_ERRNO', 'syscalls': [" ALLOW(
				     "execve") "," ALLOW("pidfd_open") "]");

	for (const struct abi *abi = host_abis; abi < host_abis + host_abi_count; abi++) {
		struct seccomp_data call = {(int)abi->first + CALL_pidfd_open, abi->audit_arch};
		assert_int_equal(bpf_run(filter, &call), ALLOWED);
		call.nr--;
		assert_int_equal(bpf_run(filter, &call), FAILS_WITH(EPERM));
		call.nr += 2;
		assert_int_equal(bpf_run(filter, &call), FAILS_WITH(ENOSYS));
		call.nr += 5000;
		assert_int_equal(bpf_run(filter, &call), FAILS_WITH(ENOSYS));
	}
	assert_int_equal(verdict_on(built(arena, ALLOW_BUT(DENY("read"))), CALL_clone3), ALLOWED);
}

TEST(seccomp_config_keeps_rules_for_calls_newer_than_libseccomp)
{
	struct syscall_filter *filter = built(arena, EVERY_ABI ALLOW_BUT(DENY("listns") "," DENY_IF(
							     "file_setattr", EQUALS(0, 7))));

	for (const struct abi *abi = host_abis; abi < host_abis + host_abi_count; abi++) {
		struct seccomp_data call = {(int)abi->first + CALL_listns, abi->audit_arch};
		assert_int_equal(bpf_run(filter, &call), FAILS_WITH(EPERM));
		call.nr = (int)abi->first + CALL_file_setattr;
		assert_int_equal(bpf_run(filter, &call), ALLOWED);
		call.args[0] = 7;
		assert_int_equal(bpf_run(filter, &call), FAILS_WITH(EPERM));
	}
	assert_int_equal(verdict_on(filter, CALL_getpid, 7), ALLOWED);
	assert_int_equal(warnings, 0);

	filter = built(arena, "'defaultAction': 'SCMP_ACT_ERRNO', 'syscalls': [" ALLOW(
				      "listns") "," ALLOW("from_the_future") "]");
	assert_int_equal(verdict_on(filter, CALL_listns), ALLOWED);
	assert_int_equal(verdict_on(filter, CALL_file_setattr), FAILS_WITH(EPERM));
	assert_int_equal(warnings, 0);
}

static char *new_folder(struct arena *arena)
{
	char *folder = mkdtemp(arena_string(arena, "/tmp/runcage-filters-XXXXXX"));

	assert_non_null(folder);
	return folder;
}

static string_list files_in(struct arena *arena, const char *folder)
{
	auto_closedir DIR *listing = open_listing(AT_FDCWD, folder);
	string_list paths = {};

	for (struct dirent *entry; (entry = next_entry(listing));)
		*array_push(arena, &paths) = arena_printf(arena, "%s/%s", folder, entry->d_name);
	return paths;
}

TEST(seccomp_config_warns_of_a_lost_denial_every_time)
{
	char *folder = new_folder(arena);

	for (int i = 0; i < 2; i++) {
		cached(arena, ALLOW_BUT(DENY("from_the_future")), folder);
		assert_int_equal(warnings, 1);
	}
	remove_tree_at(AT_FDCWD, folder);
}

TEST(seccomp_cache_is_bounded_and_never_mixes_keys_up)
{
	char *folder = new_folder(arena);
	struct sock_filter instruction = {BPF_RET};
	struct syscall_filter stored = {&instruction, 1}, found;
	struct buffer key = {(char *)&instruction.k, sizeof(instruction.k)};
	size_t hits = 0;

	for (instruction.k = 0; instruction.k < 1000; instruction.k++)
		filter_cache_put(arena, folder, &key, "/bin/sh", &stored);
	for (instruction.k = 0; instruction.k < 1000; instruction.k++) {
		if (filter_cache_get(arena, folder, &key, &found)) {
			assert_int_equal(found.instructions->k, instruction.k);
			hits++;
		}
	}
	assert_in_range(hits, 64, 128);
	assert_int_equal(files_in(arena, folder).count, hits);
	remove_tree_at(AT_FDCWD, folder);
}

TEST(seccomp_cache_ignores_what_it_cannot_trust)
{
	char *folder = new_folder(arena), *cache = arena_printf(arena, "%s/cache", folder);
	char *library = arena_printf(arena, "%s/library", folder);
	struct syscall_filter stored = {&(struct sock_filter){BPF_RET}, 1}, found;
	struct buffer key = {"key", 3};
	auto_buffer struct buffer good = {};

	replace_file_at(AT_FDCWD, library, "1", 1, 0600);
	filter_cache_put(arena, cache, &key, library, &stored);
	const char *entry = files_in(arena, cache).items[0];
	assert_int_equal(read_file_at(AT_FDCWD, entry, 4096, &good), 0);

	for (size_t i = 0; i < good.size; i++) {
		replace_file_at(AT_FDCWD, entry, good.bytes, i, 0600);
		assert_false(filter_cache_get(arena, cache, &key, &found));
		good.bytes[i] ^= 1;
		replace_file_at(AT_FDCWD, entry, good.bytes, good.size, 0600);
		assert_false(filter_cache_get(arena, cache, &key, &found));
		good.bytes[i] ^= 1;
	}
	replace_file_at(AT_FDCWD, entry, good.bytes, good.size, 0600);
	chmod(entry, 0602);
	assert_false(filter_cache_get(arena, cache, &key, &found));
	chmod(entry, 0600);
	assert_true(filter_cache_get(arena, cache, &key, &found));
	replace_file_at(AT_FDCWD, library, "22", 2, 0600);
	assert_false(filter_cache_get(arena, cache, &key, &found));
	remove_tree_at(AT_FDCWD, folder);
}
