/* The rules of the tightening that a test of the real binary cannot reach on every host. */
#include "tests/unit/unit.h"

#include "spec/example.h"
#include "spec/mount_options.h"
#include "spec/tighten.h"

#define MIB (1LL << 20)

struct subject {
	struct profile profile;
	struct host_facts facts;
	struct oci_config *config;
	change_list changes;
};

static void decode_onto(struct arena *arena, const struct schema *schema, const char *text,
			void *out, struct error *err)
{
	assert_ok(schema_decode(arena, "test", schema, unit_json(arena, text), out, err));
}

static struct subject with_resources(struct arena *arena, const char *resources, struct error *err)
{
	struct subject subject = {*profile_built_in("untrusted"),
				  {.root = {HOST_PATH_ORDINARY, "/r"}},
				  config_example(arena, &(struct example_options){})};

	decode_onto(arena, &oci_resources_schema, resources, &subject.config->os.resources, err);
	return subject;
}

static int tighten(struct arena *arena, struct subject *subject, struct error *err)
{
	return tighten_config(arena, &subject->profile, &subject->facts, subject->config,
			      &subject->changes, err);
}

static void assert_limits(const struct oci_resources *given, const int64_t expected[5],
			  const char *asked)
{
	const int64_t actual[] = {given->memory.limit.value / MIB, given->memory.swap.value / MIB,
				  given->cpu.quota.value, (int64_t)given->cpu.period.value,
				  given->pids.limit.value};

	for (size_t i = 0; i < COUNT_OF(actual); i++)
		if (actual[i] != expected[i])
			fail_msg("%s: value %zu is %ld, not %ld", asked, i, actual[i], expected[i]);
}

struct limit_case {
	const char *asked;
	/* Memory and swap in MiB, quota, period, tasks. */
	int64_t given[5];
};

TEST(tighten_fills_in_the_limits_that_are_not_set)
{
	static const struct limit_case cases[] = {
		{"{}", {512, 512, 100000, 100000, 256}},
		{"{'memory':{'limit':-1,'swap':-1},'cpu':{'quota':-1,'shares':2},'pids':{'limit':-1}}",
		 {512, 512, 100000, 100000, 256}},
		{"{'memory':{'limit':9223372036854771712},'cpu':{'quota':0,'period':5000},'pids':{'limit':0}}",
		 {512, 512, 5000, 5000, 256}},
		{"{'memory':{'limit':1073741824},'cpu':{'quota':400000},'pids':{'limit':2048}}",
		 {1024, 1024, 400000, 0, 256}},
		{"{'memory':{'limit':1048576,'swap':2097152},'pids':{'limit':7}}",
		 {1, 2, 100000, 100000, 7}},
		{"{'memory':{'swap':2147483648}}", {512, 512, 100000, 100000, 256}},
		{"{'pids':{'limit':5},'unified':{'memory.max':'max','memory.swap.max':'max','cpu.max':'max 20000','pids.max':'max'}}",
		 {512, 512, 20000, 20000, 256}},
		{"{'unified':{'memory.swap.max':'1M','memory.max':'64M\\n','cpu.max':'5000 10000','pids.max':'9999'}}",
		 {64, 65, 5000, 10000, 256}},
	};

	for_each_in_array(row, cases) {
		struct subject subject = with_resources(arena, row->asked, err);
		assert_ok(tighten(arena, &subject, err));
		assert_limits(&subject.config->os.resources, row->given, row->asked);
		assert_int_equal(subject.config->os.resources.unified.count, 0);
	}
}

TEST(tighten_keeps_defaults_within_the_parent_and_the_caller)
{
	struct subject subject = with_resources(arena, "{}", err);

	subject.facts.parent_millicpus = 500;
	subject.facts.parent_memory = 128 * MIB;
	subject.facts.inherited_file_size = MIB;
	subject.facts.inherited_oom_score = -999;
	assert_ok(tighten(arena, &subject, err));
	assert_limits(&subject.config->os.resources, (int64_t[]){128, 128, 50000, 100000, 256},
		      "pod");
	const struct oci_process *process = subject.config->process;
	assert_int_equal(process->rlimits.items[process->rlimits.count - 1].hard, MIB);
	assert_true(process->oom_score_adj.set && process->oom_score_adj.value == 0);
	assert_string_equal(environment_get(&process->env, "OMP_NUM_THREADS"), "1");
}

TEST(tighten_update_regains_nothing)
{
	static const struct limit_case cases[] = {
		{"{}", {0, 0, 0, 0, 0}},
		{"{'memory':{'limit':-1,'swap':-1},'cpu':{'quota':-1},'pids':{'limit':-1}}",
		 {0, 0, 0, 0, 0}},
		{"{'unified':{'memory.max':'max','cpu.max':'max','pids.max':'max'}}",
		 {0, 0, 0, 0, 0}},
		{"{'memory':{'limit':4294967296},'cpu':{'quota':900000},'pids':{'limit':2048}}",
		 {1024, 1024, 200000, 100000, 256}},
		{"{'memory':{'swap':4294967296}}", {512, 1024, 0, 0, 0}},
		{"{'unified':{'memory.swap.max':'1M'}}", {512, 513, 0, 0, 0}},
		{"{'cpu':{'period':1000}}", {0, 0, 1000, 1000, 0}},
	};
	struct subject subject = with_resources(arena, "{}", err);

	subject.profile.ceilings.memory = 1024 * MIB;
	string_map_set(arena, &subject.config->annotations, "org.runcage.cpus", "2");
	assert_ok(tighten(arena, &subject, err));
	for_each_in_array(row, cases) {
		struct oci_resources update = {};
		decode_onto(arena, &oci_resources_schema, row->asked, &update, err);
		assert_ok(tighten_update(arena, &subject.profile, subject.config, &update, err));
		assert_limits(&update, row->given, row->asked);
		assert_int_equal(update.pids.limit.set, row->given[4] != 0);
		assert_int_equal(update.memory.swap.set, row->given[1] != 0);
	}
}

TEST(tighten_exec_takes_the_containers_labels_and_priorities)
{
	struct subject subject = with_resources(arena, "{}", err);
	struct oci_process process = {};

	decode_onto(
		arena, &oci_process_schema,
		"{'cwd':'/','apparmorProfile':'a','selinuxLabel':'s','oomScoreAdj':500,'scheduler':{'policy':'SCHED_IDLE'}}",
		subject.config->process, err);
	*array_push(arena, &subject.profile.capabilities) = "CAP_KILL";
	*array_push(arena, &subject.profile.capabilities) = "CAP_CHOWN";
	assert_ok(tighten(arena, &subject, err));
	decode_onto(
		arena, &oci_process_schema,
		"{'cwd':'/','apparmorProfile':'unconfined','oomScoreAdj':1,'scheduler':{'policy':'SCHED_OTHER'},"
		"'capabilities':{'ambient':['CAP_CHOWN','CAP_KILL']}}",
		&process, err);
	assert_ok(tighten_process(arena, &subject.profile, &subject.facts, subject.config, &process,
				  err));
	assert_string_equal(process.apparmor_profile, "a");
	assert_string_equal(process.selinux_label, "s");
	assert_string_equal(process.scheduler->policy, "SCHED_IDLE");
	assert_int_equal(process.oom_score_adj.value, 500);
	assert_int_equal(process.capabilities->ambient.count, 1);
	assert_string_equal(process.capabilities->ambient.items[0], "CAP_KILL");
}

TEST(tighten_exec_inherits_no_low_oom_score_from_its_caller)
{
	struct subject subject = with_resources(arena, "{}", err);
	struct oci_process plain = {}, shielded = {};

	assert_ok(tighten(arena, &subject, err));
	assert_ok(tighten_process(arena, &subject.profile, &subject.facts, subject.config, &plain,
				  err));
	assert_false(plain.oom_score_adj.set);
	subject.facts.inherited_oom_score = -1000;
	assert_ok(tighten_process(arena, &subject.profile, &subject.facts, subject.config,
				  &shielded, err));
	assert_true(shielded.oom_score_adj.set && shielded.oom_score_adj.value == 0);
}

TEST(tighten_passes_what_engines_send_by_default)
{
	struct subject subject = with_resources(
		arena,
		"{'devices':[{'allow':false,'access':'rwm'},{'allow':true,'type':'c','major':1,'minor':3,'access':'rwm'},"
		"{'allow':true,'type':'c','major':5,'minor':1,'access':'rwm'},{'allow':true,'type':'c','major':136,'access':'rwm'},"
		"{'allow':true,'type':'c','major':10,'minor':200,'access':'rwm'},{'allow':true,'type':'b','access':'m'}],"
		"'memory':{'limit':0,'disableOOMKiller':false},'cpu':{'shares':2,'realtimeRuntime':0},'blockIO':{'weight':0},"
		"'unified':{'memory.oom.group':'1','memory.swap.max':'0'}}",
		err);

	set_optional(subject.config->process->oom_score_adj, -998);
	string_map_set(arena, &subject.config->annotations, "org.systemd.property.TimeoutStopUSec",
		       "uint64 1");
	assert_ok(tighten(arena, &subject, err));
	assert_int_equal(subject.config->os.resources.devices.count, 2);
	assert_int_equal(subject.config->annotations.count, 0);
	assert_int_equal(subject.config->process->oom_score_adj.value, 0);
}

TEST(tighten_refuses_an_rlimit_that_allows_a_negative_nice)
{
	struct subject subject = with_resources(arena, "{}", err);
	struct oci_rlimit *limit = subject.config->process->rlimits.items;
	struct oci_process process = {};

	*limit = (struct oci_rlimit){"RLIMIT_NICE", 0, 20};
	assert_ok(tighten(arena, &subject, err));
	subject = with_resources(arena, "{}", err);
	*subject.config->process->rlimits.items = (struct oci_rlimit){"RLIMIT_NICE", 0, 21};
	*array_push(arena, &process.rlimits) = (struct oci_rlimit){"RLIMIT_NICE", 40, 40};
	assert_refused(tighten(arena, &subject, err), "process.rlimits[RLIMIT_NICE]");
	assert_refused(tighten_process(arena, &subject.profile, &subject.facts, subject.config,
				       &process, err),
		       "process.rlimits[RLIMIT_NICE]");
}

TEST(tighten_lets_no_config_pass_for_runcage)
{
	struct subject subject = with_resources(arena, "{}", err);

	*array_push(arena, &subject.config->mounts) =
		(struct oci_mount){"/data", "tmpfs", SCRATCH_SOURCE};
	string_map_set(arena, &subject.config->annotations, "org.runcage.paused", "frozen");
	assert_ok(tighten(arena, &subject, err));
	for_each(mount, subject.config->mounts)
		assert_false(text_is(mount->source, SCRATCH_SOURCE));
	assert_int_equal(subject.config->annotations.count, 0);
}

TEST(tighten_holds_a_tmpfs_to_a_ceiling_laid_over_oci)
{
	struct subject subject = with_resources(arena, "{}", err);
	struct oci_mount *mount = array_push(arena, &subject.config->mounts);

	*mount = (struct oci_mount){"/data", "tmpfs", "tmpfs", split_words(arena, "suid,size=90%")};
	subject.profile = *profile_built_in("oci");
	subject.profile.ceilings.disk = MIB;
	assert_ok(tighten(arena, &subject, err));
	assert_int_equal(mount->options.count, 2);
	assert_string_equal(mount->options.items[0], "suid");
	assert_string_equal(mount->options.items[1], "size=1048576");
}

TEST(tighten_refuses_a_source_that_nobody_looked_at)
{
	struct subject subject = with_resources(arena, "{}", err);

	*array_push(arena, &subject.config->mounts) = (struct oci_mount){"/data", "bind", "/srv"};
	assert_refused(tighten(arena, &subject, err), "mounts[/data]");
}

TEST(tighten_splits_options_but_not_a_quoted_label)
{
	struct oci_mount mount = {
		.options = split_words(arena, "size=1m,suid context=\"a:b:c:s0:c1,c2\"")};

	mount_split_options(arena, &mount);
	assert_int_equal(mount.options.count, 3);
	assert_string_equal(mount.options.items[1], "suid");
}
