#include "runtime/checkpoint/confinement.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/linux/mount/table.h"
#include "tests/unit/unit.h"

static const char *cause_in(struct arena *arena, const char *log)
{
	return criu_log_cause(arena, log, &(int){0});
}

TEST(criu_log_tells_what_passes_from_what_lasts)
{
	static const struct {
		const char *message;
		int code;
	} cases[] = {
		{"Can't open file a on restore: No such file or directory", RESTORE_HOPELESS},
		{"Can't open file a on restore: Too many open files", -EIO},
		{"execvp(\"tar\", ...) failed: No such file or directory", -EIO},
		{"Head magic doesn't match for files.img", RESTORE_HOPELESS},
		{"Something that no release has said yet", RESTORE_DOUBTFUL},
	};

	for_each_in_array(each, cases) {
		int code = 0;
		criu_log_cause(arena, arena_printf(arena, "Error (a): %s", each->message), &code);
		assert_int_equal(code, each->code);
	}
}

TEST(criu_log_gives_the_first_error_that_matters)
{

	assert_null(cause_in(arena, ""));
	assert_null(cause_in(arena, "Warn  (criu/kerndat.c:1): old\ngzip: warning: GZIP\nError ("));
	assert_string_equal(cause_in(arena,
				     "Error (criu/util.c:9): Can't setup RLIMIT_NOFILE for self\n"
				     "(00.01)  7: Error (criu/tty.c:12): the cause\n"
				     "Error (criu/cr-dump.c:5): Dumping FAILED.\n"),
			    "the cause");
	assert_string_equal(
		cause_in(arena, "\ngzip: stdout: No space left on device\nError (a): b"),
		"the disk is full: gzip: stdout: No space left on device");
}

TEST(criu_log_cuts_a_long_cause)
{

	assert_in_range(strlen(cause_in(arena, arena_printf(arena, "Error (a): %9000d", 1))), 100,
			500);
}

TEST(mount_table_undoes_escapes_and_refuses_short_lines)
{
	static const char *const broken[] = {"1 2 3:4 / /", "1 2 3 / / rw - a b c",
					     "1 2 3:x / / rw - a b c", "1 2 3:4 / / rw - a b",
					     " - a b c"};
	mount_table table = {};

	assert_int_equal(
		mount_table_parse(
			arena,
			arena_string(
				arena,
				"1 2 0:5 /a /b\\040-\\040c\\134 ro master:1 - tmpfs  rw,size=4k\n"),
			&table),
		0);
	assert_int_equal(table.count, 1);
	assert_int_equal(table.items->device, 5);
	assert_string_equal(table.items->point, "/b - c\\");
	assert_string_equal(table.items->type, "tmpfs");
	assert_string_equal(table.items->file_system_options, "rw,size=4k");
	for_each_in_array(line, broken)
		assert_int_equal(mount_table_parse(arena, arena_string(arena, *line), &table),
				 -EBADMSG);
}

static const struct profile tight = {.name = "tight",
				     .hardened = true,
				     .readonly_root = true,
				     .limits.memory = 100,
				     .ceilings.pids = 10};

TEST(a_checkpoint_may_be_tighter_but_not_looser)
{
	const string_list one = {(const char *[]){"one"}, 1};
	struct profile looser[13], kept;

	for_each_in_array(profile, looser)
		*profile = tight;
	looser[0].hardened = false;
	looser[1].network = NETWORK_CONFIG;
	looser[2].readonly_root = false;
	looser[3].writable_paths = one;
	looser[4].capabilities = one;
	looser[5].devices = one;
	looser[6].allow_syscalls = one;
	looser[7].service_account_token = true;
	looser[8].limits.memory = 101;
	looser[9].limits.memory = 0;
	looser[10].ceilings.pids = 11;
	looser[11].allow_hosts = one;
	looser[12].allow_private = one;
	for_each_in_array(profile, looser) {
		assert_int_equal(confinement_carry_over(profile, &tight, &kept, err), -EINVAL);
		assert_int_equal(confinement_carry_over(&tight, profile, &kept, err), 0);
		assert_true(kept.hardened && kept.readonly_root && kept.limits.memory == 100);
	}
}

TEST(a_checkpoint_names_no_hook_and_no_audit_log)
{
	struct profile dumped = tight, present = tight, kept;

	dumped.audit = "/theirs";
	assert_int_equal(confinement_carry_over(&dumped, &present, &kept, err), -EINVAL);
	present.audit = "/ours";
	dumped.hooks.of[HOOK_PRESTART] = (oci_hook_list){&(struct oci_hook){"/theirs"}, 1};
	assert_int_equal(confinement_carry_over(&dumped, &present, &kept, err), -EINVAL);
	present.hooks.of[HOOK_POSTSTOP] = (oci_hook_list){&(struct oci_hook){"/ours"}, 1};
	assert_int_equal(confinement_carry_over(&dumped, &present, &kept, err), 0);
	assert_string_equal(kept.audit, "/ours");
	assert_int_equal(kept.hooks.of[HOOK_PRESTART].count, 0);
}
