/* From a config to the kernel's numbers. */
#include "tests/unit/unit.h"

#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "runtime/plan/plan.h"

static struct plan plan_of(struct arena *arena, const char *profile_name, const char *user,
			   const char *options, struct error *err)
{
	const char *text =
		arena_printf(arena,
			     "{'ociVersion': '1.3.0', 'root': {'path': '/r', 'readonly': true}, "
			     "'process': {'args': ['a'], 'cwd': '/', 'user': {%s}}, "
			     "'mounts': [{'destination': '/v', 'source': '/s', 'options': [%s]}], "
			     "'linux': {'namespaces': [{'type': 'mount'}, {'type': 'user'}], "
			     "'uidMappings': [{'containerID': 0, 'hostID': 0, 'size': 10}], "
			     "'gidMappings': [{'containerID': 0, 'hostID': 0, 'size': 10}]}}",
			     user, options);
	struct oci_config *config = arena_new(arena, struct oci_config);
	struct profile *profile = arena_new(arena, struct profile);
	struct plan plan;

	assert_ok(config_from_json(arena, "c", unit_json(arena, text), config, err));
	assert_ok(profile_load(arena, profile_name, profile, err));
	assert_ok(plan_container(arena, config, profile, &(struct plan_options){"id"}, &plan, err));
	return plan;
}

TEST(the_last_of_two_mount_options_wins)
{
	struct plan plan = plan_of(arena, "oci", "",
				   "'bind', 'ro', 'noatime', 'rw', 'strictatime', 'rnodev'", err);
	const struct mount_step *step = plan.filesystem.mounts.items;

	assert_int_equal(step->attributes.set, MOUNT_ATTR_STRICTATIME);
	assert_int_equal(step->attributes.clear, MOUNT_ATTR_RDONLY | MOUNT_ATTR__ATIME);
	assert_int_equal(step->recursive_attributes.set, MOUNT_ATTR_NODEV);
}

TEST(set_id_bits_are_forbidden_wherever_the_hosts_root_can_write)
{
	static const struct {
		const char *profile, *user, *options;
		unsigned modes;
	} cases[] = {
		{"untrusted", "", "'bind'", S_ISUID | S_ISGID},
		{"untrusted", "", "'bind', 'ro'", 0},
		{"untrusted", "", "'rbind', 'ro'", S_ISUID | S_ISGID},
		{"untrusted", "", "'rbind', 'rro', 'rw'", 0},
		{"untrusted", "", "'bind', 'rrw', 'ro'", S_ISUID | S_ISGID},
		{"untrusted", "'uid': 1, 'gid': 1", "'bind'", 0},
		{"untrusted", "'uid': 1, 'gid': 1, 'additionalGids': [0]", "'bind'", S_ISGID},
		{"untrusted", "'uid': 1, 'gid': 1", "'bind', 'idmap'", S_ISUID | S_ISGID},
		{"oci", "", "'bind'", 0},
	};

	for_each_in_array(row, cases)
		assert_int_equal(
			plan_of(arena, row->profile, row->user, row->options, err).forbidden_modes,
			row->modes);
}

static int plan_with(struct arena *arena, const char *process, const char *more, struct plan *plan,
		     struct error *err)
{
	const char *text = arena_printf(arena,
					"{'ociVersion': '1.3.0', 'root': {'path': '/r'}, "
					"'process': {'args': ['a'], 'cwd': '/', %s}, %s}",
					process, more);
	const struct plan_options options = {"id", .grantable_capabilities = UINT64_MAX};
	struct oci_config *config = arena_new(arena, struct oci_config);

	assert_ok(config_from_json(arena, "c", unit_json(arena, text), config, err));
	return plan_container(arena, config, profile_built_in("untrusted"), &options, plan, err);
}

TEST(any_user_of_a_joined_namespace_may_be_the_hosts_root)
{
	static const char user[] = "'user': {'uid': 1, 'gid': 1}";
	struct plan plan;

	assert_ok(plan_with(arena, user, "'linux': {}", &plan, err));
	assert_int_equal(plan.forbidden_modes, 0);
	assert_ok(plan_with(arena, user,
			    "'linux': {'namespaces': [{'type': 'user', 'path': '/u'}]}", &plan,
			    err));
	assert_int_equal(plan.forbidden_modes, S_ISUID | S_ISGID);
}

TEST(options_that_share_an_entry_all_count)
{
	struct plan plan;

	assert_ok(plan_with(
		arena, "'env': []",
		"'mounts': [{'destination': '/t', 'type': 'tmpfs', 'options': ['size=1m,tmpcopyup']}]",
		&plan, err));
	assert_true(plan.filesystem.mounts.items->copy_up);
	assert_refused(
		plan_with(
			arena, "'env': []",
			"'mounts': [{'destination': '/t', 'type': 'none', 'options': ['rbind,ro']}]",
			&plan, err),
		"options of their own");
}

TEST(a_variable_keeps_its_first_place_and_its_last_value)
{
	static const char *const expected[] = {"B=3", "A=", "A1=1", "AB==", "C=1"};
	struct plan plan;

	assert_ok(plan_with(arena,
			    "'env': ['B=1', 'A=1', 'A1=1', 'B=2', 'AB==', 'A=', 'C=1', 'B=3']",
			    "'linux': {}", &plan, err));
	assert_int_equal(plan.process.environment.count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_string_equal(plan.process.environment.items[i], expected[i]);
}

TEST(an_effective_capability_that_is_not_permitted_is_left_out)
{
	struct plan plan;

	assert_ok(plan_with(
		arena,
		"'capabilities': {'effective': ['CAP_KILL', 'CAP_CHOWN'], 'permitted': ['CAP_KILL']}",
		"'linux': {}", &plan, err));
	assert_int_equal(plan.process.capabilities.effective, 1 << CAP_KILL);
}

TEST(a_capability_can_make_any_user_the_hosts_root)
{
	static const struct {
		const char *capability;
		uint32_t host_id;
		unsigned modes;
	} cases[] = {
		{"CAP_KILL", 0, 0},
		{"CAP_SETGID", 0, S_ISGID},
		{"CAP_SETUID", 0, S_ISUID | S_ISGID},
		{"CAP_CHOWN", 0, S_ISUID | S_ISGID},
		{"CAP_CHOWN", 1000, 0},
	};
	struct plan plan;

	for_each_in_array(row, cases) {
		const char *process = arena_printf(
			arena, "'user': {'uid': 1, 'gid': 1}, 'capabilities': {'bounding': ['%s']}",
			row->capability);
		const char *map = arena_printf(arena, "[{'hostID': %u, 'size': 9}]", row->host_id);
		const char *os = arena_printf(
			arena,
			"'linux': {'namespaces': [{'type': 'user'}], 'uidMappings': %s, 'gidMappings': %s}",
			map, map);
		assert_ok(plan_with(arena, process, os, &plan, err));
		assert_int_equal(plan.forbidden_modes, row->modes);
	}
}

#define MOUNT(members) "'mounts': [{'destination': '/m', " members "}]"

TEST(the_planners_refusals_name_the_field)
{
	static const char *const cases[][3] = {
		{"'ioPriority': {'class': 'BE'}", "'linux': {}",
		 "process.ioPriority.class: unknown"},
		{"'scheduler': {'policy': 'SCHED_IDLE', 'flags': ['a']}", "'linux': {}",
		 "scheduler.flags"},
		{"'execCPUAffinity': {'final': '1-0'}", "'linux': {}", "execCPUAffinity.final"},
		{"'env': []", "'linux': {'memoryPolicy': {'mode': 'MPOL_BIND', 'nodes': 'a'}}",
		 "memoryPolicy.nodes"},
		{"'env': []", MOUNT("'source': 's'"), "/m: needs a type"},
		{"'env': []", MOUNT("'type': 'tmpfs', 'options': ['idmap']"), "only a bind mount"},
		{"'env': []", MOUNT("'type': 'proc', 'options': ['tmpcopyup']"), "only a tmpfs"},
		{"'env': []", MOUNT("'source': '/s', 'options': ['bind', 'idmap']"),
		 "needs mappings"},
		{"'env': []", MOUNT("'type': 'tmpfs', 'source': '" SCRATCH_SOURCE "'"),
		 "needs a mount namespace"},
	};
	struct plan plan;

	for_each_in_array(row, cases)
		assert_refused(plan_with(arena, (*row)[0], (*row)[1], &plan, err), (*row)[2]);
}
