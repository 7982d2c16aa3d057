/* Every field has a class, and seeded configs show that the classes and the profile hold. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "base/path.h"
#include "spec/example.h"
#include "spec/mount_options.h"
#include "spec/tighten.h"
#include "spec/tightener.h"

#define ROUNDS 4000

static size_t count_rows(const char *object, const char *member, enum field_class *class)
{
	size_t count = 0;

	for (const struct field_row *row = field_classes; row->object; row++) {
		if (text_is(row->object, object) && option_is_among(member, row->members)) {
			*class = row->class;
			count++;
		}
	}
	return count;
}

static const char *path_of(struct arena *arena, const char *object, const char *member)
{
	return arena_printf(arena, "%s%s%s", object, *object ? "." : "", member);
}

static size_t count_classed_leaves(struct arena *arena, const char *object,
				   const struct schema *schema)
{
	size_t leaves = 0;

	for (const struct schema_field *field = schema->fields; field->name; field++) {
		const struct schema *inner = field->schema;
		enum field_class class;
		while (inner->inner)
			inner = inner->inner;
		if (inner->fields)
			leaves += count_classed_leaves(arena, path_of(arena, object, field->name),
						       inner);
		else if (count_rows(object, field->name, &class) == 1)
			leaves++;
		else
			fail_msg("%s needs exactly one class in field_classes",
				 path_of(arena, object, field->name));
	}
	return leaves;
}

TEST(tighten_has_a_class_for_every_field)
{
	size_t listed = 0;

	for (const struct field_row *row = field_classes; row->object; row++)
		listed += split_words(arena, row->members).count;
	assert_int_equal(count_classed_leaves(arena, "", &oci_config_schema), listed);
}

/* A config is the example with a few of these laid over it, and mounts made of the parts below. */
static const char *const process_parts[] = {
	"'capabilities':{'ambient':['CAP_SETUID','cap_kill'],'inheritable':['CAP_MKNOD']}",
	"'capabilities':{'bounding':['CAP_SYS_ADMIN']}",
	"'noNewPrivileges':false",
	"'rlimits':[{'type':'RLIMIT_FSIZE','soft':5,'hard':18446744073709551615}]",
	"'rlimits':[{'type':'RLIMIT_FSIZE','soft':0,'hard':0}]",
	"'rlimits':[{'type':'RLIMIT_FSIZE','soft':9999999999,'hard':9999999999}]",
	"'rlimits':[{'type':'RLIMIT_RTPRIO','soft':0,'hard':9}]",
	"'oomScoreAdj':-1000",
	"'scheduler':{'policy':'SCHED_RR','priority':1}",
	"'scheduler':{'policy':'SCHED_BATCH','nice':3}",
	"'ioPriority':{'class':'IOPRIO_CLASS_RT'}",
	"'user':{'uid':5,'gid':6,'umask':18,'additionalGids':[7]},'selinuxLabel':'s'",
};

static const char *const linux_parts[] = {
	"'namespaces':[{'type':'pid'},{'type':'ipc'},{'type':'mount'}]",
	"'namespaces':[{'type':'ipc'},{'type':'mount'},{'type':'uts'}]",
	"'namespaces':[{'type':'pid','path':'/p'},{'type':'ipc','path':'/i'},{'type':'mount'},{'type':'uts','path':'/u'}]",
	"'namespaces':[{'type':'pid'},{'type':'ipc'},{'type':'mount','path':'/m'}]",
	"'namespaces':[{'type':'pid'},{'type':'ipc'},{'type':'mount'},{'type':'cgroup','path':'/c'}]",
	"'maskedPaths':[],'readonlyPaths':[]",
	"'rootfsPropagation':'rshared'",
	"'netDevices':{'eth0':{}}",
	"'intelRdt':{}",
	"'seccomp':{'defaultAction':'SCMP_ACT_ALLOW','listenerPath':'/l'}",
	"'seccomp':{'defaultAction':'SCMP_ACT_LOG','syscalls':[{'names':['a'],'action':'b'}]}",
	"'devices':[{'path':'/dev/null','type':'b','major':1,'minor':3}]",
	"'devices':[{'path':'/dev/nothing','type':'u','major':1,'minor':3}]",
	"'resources':{'devices':[]}",
	"'resources':{'devices':[{'allow':false,'access':'m'},{'allow':true,'access':'m'}]}",
	"'resources':{'devices':[{'allow':true,'type':'c','major':1,'access':'rw'}]}",
	"'resources':{'memory':{'limit':-1,'swap':-1,'swappiness':5}}",
	"'resources':{'memory':{'limit':8589934592,'swap':9589934592,'reservation':8589934592}}",
	"'resources':{'cpu':{'quota':4611686018427387900,'period':1,'shares':9}}",
	"'resources':{'cpu':{'quota':-1,'period':18446744073709551615}}",
	"'resources':{'cpu':{'quota':200001,'burst':200001}}",
	"'resources':{'pids':{'limit':257}}",
	"'resources':{'unified':{'pids.max':'max','memory.max':'1T','memory.swap.max':'1T'}}",
	"'resources':{'unified':{'cpu.max':'9000000 1000','cpu.weight':'5'}}",
	"'resources':{'unified':{'./pids.max':'max'}}",
};

static const char *const mount_types[] = {"bind", "bind",  "tmpfs",   "tmpfs",	  "tmpfs",
					  "proc", "sysfs", "cgroup2", "devtmpfs", "overlay"};
static const char *const mount_places[] = {
	"/a",	 "/a",	      "b",
	"/proc", "/x/../sys", "/sys/fs/cgroup/",
	"/dev",	 "/dev/shm",  "/etc/hosts",
	"/",	 "/tmp",      "/var/run/secrets/kubernetes.io/serviceaccount"};
static const char *const mount_flags[] = {"",
					  "",
					  "rw suid dev",
					  "rbind rsuid rdev rrw",
					  "size=0",
					  "size=1m,suid,size=90%",
					  "nr_blocks=99999999",
					  "remount",
					  "rshared",
					  "pidns=/p",
					  "ro defaults"};

#define pick(seed, table) (table)[rand_r(seed) % COUNT_OF(table)]

static struct oci_config *random_config(struct arena *arena, unsigned *seed,
					struct host_facts *facts, struct error *err)
{
	struct oci_config *config = config_example(arena, &(struct example_options){});

	config->root.readonly = rand_r(seed) % 2;
	config->mounts.count = rand_r(seed) % (config->mounts.count + 1);
	for (int parts = rand_r(seed) % 4; parts > 0; parts--) {
		const char *text = arena_printf(
			arena, "{'cwd':'/','ociVersion':'1.0','root':{'path':'r'},%s,'linux':{%s}}",
			pick(seed, process_parts), pick(seed, linux_parts));
		bool of_process = rand_r(seed) % 3 == 0;
		assert_ok(schema_decode(arena, text,
					of_process ? &oci_process_schema : &oci_config_schema,
					unit_json(arena, text),
					of_process ? (void *)config->process : config, err));
	}
	for (int mounts = rand_r(seed) % 3; mounts > 0; mounts--) {
		const char *place = pick(seed, mount_places), *type = pick(seed, mount_types);
		*array_push(arena, &config->mounts) = (struct oci_mount){
			place, type, "/asked", split_words(arena, pick(seed, mount_flags))};
	}
	*facts = (struct host_facts){.root = {HOST_PATH_ORDINARY, "/r"}};
	for (int type = 0; type < NAMESPACE_TYPES; type++)
		facts->joins_hosts[type] = rand_r(seed) % 4 == 0;
	for_each(mount, config->mounts) {
		int kind = rand_r(seed) % 4 ? HOST_PATH_ORDINARY
					    : rand_r(seed) % HOST_PATH_DEVICE_FOLDER;
		*array_push(arena, &facts->sources) = (struct host_path){
			kind, kind == HOST_PATH_ORDINARY ? "/judged" : "/forbidden", {'b', 8, 0}};
	}
	return config;
}

static void check_process(const struct oci_process *process, const struct profile *profile)
{
	const struct oci_capabilities *sets = process->capabilities;
	int limits_seen = 0;

	assert_int_equal(sets->bounding.count + sets->effective.count + sets->inheritable.count +
				 sets->permitted.count + sets->ambient.count,
			 0);
	assert_true(process->no_new_privileges);
	assert_true(process->oom_score_adj.value >= 0);
	assert_true(!process->scheduler || text_is(process->scheduler->policy, "SCHED_BATCH"));
	assert_null(process->io_priority);
	for_each(limit, process->rlimits) {
		assert_true(limit->soft <= limit->hard);
		limits_seen += text_is(limit->type, "RLIMIT_RTPRIO") && limit->hard == 0;
		limits_seen += text_is(limit->type, "RLIMIT_FSIZE") &&
			       limit->hard <= profile->ceilings.file_size;
	}
	assert_int_equal(limits_seen, 2);
}

static void check_resources(const struct oci_resources *given, const struct profile *profile)
{
	const struct oci_cpu *cpu = &given->cpu;

	assert_in_range(given->memory.limit.value, 1, profile->ceilings.memory);
	assert_in_range(given->memory.swap.value, given->memory.limit.value,
			profile->ceilings.memory);
	assert_in_range(given->pids.limit.value, 1, 256);
	assert_true(cpu->quota.value > 0);
	assert_true((unsigned __int128)cpu->quota.value * 1000 <=
		    (unsigned __int128)profile->ceilings.millicpus *
			    (cpu->period.set ? cpu->period.value : 100000));
	assert_true(cpu->burst.value <= (uint64_t)cpu->quota.value);
	for_each(pair, given->unified)
		assert_string_equal(pair->key, "cpu.weight");
	assert_false(given->devices.items[0].allow);
	assert_string_equal(given->devices.items[0].access, "rwm");
	for_each(rule, given->devices)
		assert_true(!rule->allow || (rule->major.set && rule->minor.set));
}

static void check_mount(const struct oci_mount *mount)
{
	const char *place = mount->destination;

	assert_true(string_list_has(&mount->options, "nosuid"));
	assert_null(mount_find_option(mount, "suid rsuid defaults remount rshared"));
	assert_null(strstr(place, "serviceaccount"));
	assert_string_not_equal(place, "/");
	if (mount_is_bind(mount)) {
		assert_string_equal(mount->source, "/judged");
		assert_null(mount_find_option(mount, "dev rdev"));
		assert_non_null(mount_find_option(
			mount, mount_find_option(mount, "rbind") ? "rnodev" : "nodev"));
		assert_false(option_is_among(place, "/dev /proc"));
	} else if (text_is(mount->type, "proc")) {
		assert_string_equal(place, "/proc");
		assert_null(mount_find_option(mount, "pidns="));
	} else if (!option_is_among(mount->type, "tmpfs devpts mqueue")) {
		assert_true(option_is_among(mount->type, "sysfs cgroup cgroup2"));
		assert_true(path_is_within(place, "/sys"));
		assert_true(mount_find_option(mount, "ro") && !mount_find_option(mount, "rw rrw"));
	} else if (text_is(place, "/dev/shm")) {
		assert_null(mount_find_option(mount, "nr_blocks= size=0 size=90%"));
		assert_non_null(mount_find_option(mount, "size="));
	}
}

static void check_config(const struct oci_config *config, const struct host_facts *facts,
			 const struct profile *profile)
{
	static const enum oci_namespace_type own[] = {NAMESPACE_PID, NAMESPACE_IPC, NAMESPACE_UTS};
	const struct oci_namespace *cgroups = config_namespace(config, NAMESPACE_CGROUP);
	bool has_proc = false, has_shm = false;

	check_process(config->process, profile);
	check_resources(&config->os.resources, profile);
	for_each(mount, config->mounts) {
		check_mount(mount);
		assert_true(cgroups || mount_is_bind(mount) || !text_is(mount->type, "cgroup2"));
		has_proc |= text_is(mount->destination, "/proc");
		has_shm = text_is(mount->destination, "/dev/shm") ||
			  (has_shm && !text_is(mount->destination, "/dev"));
	}
	assert_true(has_proc && has_shm && config->root.readonly);
	for_each_in_array(type, own)
		assert_true(config_makes_namespace(config, *type) ||
			    (config_namespace(config, *type) && !facts->joins_hosts[*type]));
	assert_false(cgroups && cgroups->path && facts->joins_hosts[NAMESPACE_CGROUP]);
	assert_true(config_makes_namespace(config, NAMESPACE_MOUNT));
	assert_true(config_makes_namespace(config, NAMESPACE_NETWORK));
	assert_true(string_list_has(&config->os.masked_paths, "/proc/kcore"));
	assert_true(string_list_has(&config->os.readonly_paths, "/proc/sys"));
	assert_true(!config->os.rootfs_propagation && !config->os.net_devices.count &&
		    !config->os.intel_rdt);
	assert_true(!config->os.seccomp || !config->os.seccomp->listener_path);
	for_each(device, config->os.devices)
		assert_string_not_equal(device->type, "b");
}

/* Spells out every value whose field is not classed as tightened. */
static void spell_untightened(struct arena *arena, const char *object, const struct json *value,
			      struct buffer *out)
{
	json_for_each(member, value) {
		enum field_class class;
		if (!member->key)
			spell_untightened(arena, object, member, out);
		else if (count_rows(object, member->key, &class) == 0)
			spell_untightened(arena, path_of(arena, object, member->key), member, out);
		else if (class != FIELD_TIGHTENED)
			json_write(member, JSON_COMPACT, out);
	}
}

static const char *spell_config(struct arena *arena, const struct oci_config *config, bool whole)
{
	struct json *tree = schema_encode(arena, &oci_config_schema, config);
	auto_buffer struct buffer text = {};

	if (whole)
		json_write(tree, JSON_COMPACT, &text);
	else
		spell_untightened(arena, "", tree, &text);
	return arena_string(arena, text.bytes);
}

TEST(tighten_lets_no_config_escape_the_profile)
{
	struct profile profile = *profile_built_in("untrusted");
	unsigned seed = 1, accepted = 0;

	profile.ceilings = (struct profile_limits){1 << 30, 2000, 256, 1ULL << 31};
	for (int round = 0; round < ROUNDS; round++) {
		auto_arena struct arena scratch = {};
		struct host_facts facts;
		change_list changes = {};
		struct oci_config *config = random_config(&scratch, &seed, &facts, err);
		const char *kept = spell_config(&scratch, config, false);

		if (tighten_config(&scratch, &profile, &facts, config, &changes, err) < 0) {
			assert_non_null(strstr(err->message, "the profile untrusted refuses"));
			continue;
		}
		accepted++;
		check_config(config, &facts, &profile);
		assert_string_equal(spell_config(&scratch, config, false), kept);

		struct oci_process other = *random_config(&scratch, &seed, &facts, err)->process;
		if (tighten_process(&scratch, &profile, &facts, config, &other, err) == 0)
			check_process(&other, &profile);
	}
	assert_in_range(accepted, ROUNDS / 5, ROUNDS * 4 / 5);
}

TEST(tighten_changes_nothing_under_oci)
{
	unsigned seed = 2;

	for (int round = 0; round < ROUNDS / 10; round++) {
		auto_arena struct arena scratch = {};
		struct host_facts facts;
		change_list changes = {};
		struct oci_config *config = random_config(&scratch, &seed, &facts, err);
		const char *before = spell_config(&scratch, config, true);

		assert_ok(tighten_config(&scratch, profile_built_in("oci"), &facts, config,
					 &changes, err));
		assert_int_equal(changes.count, 0);
		assert_string_equal(spell_config(&scratch, config, true), before);
	}
}
