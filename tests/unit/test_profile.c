/* Loading profiles: built in, from files, and as stored with a container. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "base/file.h"
#include "spec/profile.h"

/* Writes the files 0.json, 1.json and so on, and loads the first. */
static int load_chain(struct arena *arena, const char *const *files, struct profile *profile,
		      struct error *err)
{
	char folder[] = "/tmp/runcage-unit-XXXXXX";

	assert_non_null(mkdtemp(folder));
	for (int i = 0; files[i]; i++)
		assert_int_equal(json_write_file(unit_json(arena, files[i]), AT_FDCWD,
						 arena_printf(arena, "%s/%d.json", folder, i)),
				 0);
	int result = profile_load(arena, arena_printf(arena, "%s/0.json", folder), profile, err);
	assert_int_equal(remove_tree_at(AT_FDCWD, folder), 0);
	return result;
}

#define load(...) load_chain(arena, (const char *[]){__VA_ARGS__, NULL}, &profile, err)

TEST(profile_files_are_laid_over_their_parents)
{
	struct profile profile;

	assert_ok(load(
		"{'extends':'1.json','limits':{'cpus':15E-1},'capabilities':['kill']}",
		"{'extends':'networked','LIMITS':{'memory':'1.5G','disk':'max'},'capabilities':['CAP_CHOWN'],'audit':null}"));
	assert_true(profile.hardened);
	assert_int_equal(profile.network, NETWORK_CONFIG);
	assert_int_equal(profile.limits.millicpus, 1500);
	assert_int_equal(profile.limits.memory, 1536 << 20);
	assert_int_equal(profile.limits.disk, 0);
	assert_int_equal(profile.limits.file_size, 1 << 30);
	assert_int_equal(profile.capabilities.count, 1);
	assert_string_equal(profile.capabilities.items[0], "CAP_KILL");

	assert_ok(load("{}"));
	assert_int_equal(profile.network, NETWORK_NONE);
	assert_ok(load("{'extends':'oci','limits':{'pids':9}}"));
	assert_false(profile.hardened);
	assert_int_equal(profile.ceilings.pids, 0);
}

TEST(profile_ceiling_on_tasks_rises_only_while_unstated)
{
	struct profile profile;

	assert_ok(load("{'limits':{'pids':512}}"));
	assert_int_equal(profile.ceilings.pids, 512);
	assert_ok(load("{'limits':{'pids':16}}"));
	assert_int_equal(profile.ceilings.pids, 256);
	assert_ok(load("{'extends':'1.json','limits':{'pids':512}}", "{'ceilings':{'pids':256}}"));
	assert_int_equal(profile.ceilings.pids, 256);
}

TEST(profile_mistakes_are_named)
{
	static const char *const cases[][2] = {
		{"{'readonlyRot':true}", "did you mean \"readonlyRoot\""},
		{"{'limits':{'memroy':1}}", "limits.memroy: unknown key; did you mean \"memory\""},
		{"{'hooks':{'prestar':[]}}", "did you mean \"prestart\""},
		{"{'hooks':{'prestart':[{'path':'/a','timeuot':1}]}}", "did you mean \"timeout\""},
		{"{'limits':{'memory':'2 gigs'}}", "limits.memory: expected a size"},
		{"{'limits':{'memory':true}}", "limits.memory: expected a number or a string"},
		{"{'limits':{'pids':1.5}}", "limits.pids: expected a whole number"},
		{"{'limits':{'cpus':1e-999}}", "limits.cpus"},
		{"{'ceilings':{'cpus':-2}}", "ceilings.cpus"},
		{"{'limits':{'memory':'99999999999T'}}", "out of range"},
		{"{'network':'host'}", "is not one of none, config"},
		{"{'capabilities':['CAP_CHWON']}", "is not a capability"},
		{"{'writablePaths':['cache']}", "not an absolute path"},
		{"{'writablePaths':['/a/..']}", "set readonlyRoot to false"},
		{"{'devices':['nvidia*']}", "devices: \"nvidia*\" is not an absolute path"},
		{"{'audit':'log'}", "audit: \"log\" is not an absolute path"},
		{"{'hooks':{'poststop':[{'path':'/a','env':['A']}]}}", "hooks.poststop[0].env[0]"},
		{"{'limits':{'timeout':'999999h'}}", "limits.timeout: 999999h is out of range"},
		{"{'writablePaths':['/a/../proc/sys']}", "belongs to the kernel"},
		{"{'extends':'oci','capabilities':['CAP_KILL']}", "limits nothing"},
		{"{'extends':'0.json'}", "circle"},
		{"{'extends':'./0.json'}", "circle"},
		{"{'extends':'nonesuch'}", "extends: profile \"nonesuch\" is not"},
		{"[]", "expected an object"},
	};
	struct profile profile;

	for_each_in_array(row, cases)
		assert_refused(load((*row)[0]), (*row)[1]);
	assert_refused(load("{'extends':'1.json'}", "{'extends':'0.json'}"), "circle");
}

TEST(profile_is_stored_whole_and_with_a_version)
{
	struct profile profile, again = {};

	assert_ok(load("{'network':'config','devices':['/dev/a*'],'ceilings':{'cpus':0.25}}"));
	struct json *stored = schema_encode(arena, &stored_profile_schema, &profile);
	assert_ok(schema_decode(arena, "stored", &stored_profile_schema, stored, &again, err));
	assert_true(again.hardened && again.readonly_root);
	assert_int_equal(again.network, NETWORK_CONFIG);
	assert_string_equal(again.devices.items[0], "/dev/a*");
	assert_memory_equal(&again.limits, &profile.limits, sizeof(again.limits));
	assert_memory_equal(&again.ceilings, &profile.ceilings, sizeof(again.ceilings));

	json_get(stored, "version")->text = "2";
	assert_refused(schema_decode(arena, "stored", &stored_profile_schema, stored, &again, err),
		       "another version");
}
