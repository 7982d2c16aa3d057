/* From linux.resources to the files of a cgroup and the properties of a scope; and updates. */
#include <inttypes.h>

#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/cgroup/properties.h"
#include "tests/unit/unit.h"

static struct cgroup_directory v1_directories[] = {
	{"cpu,cpuacct,cpuset,memory,pids,blkio,hugetlb,net_cls,net_prio,rdma", "/v1", "/v1/c"}};
static struct cgroup_directory v2_directories[] = {{"", "/v2", "/v2/c"}};
static const struct cgroup v1 = {CGROUP_LEGACY, {v1_directories, 1}};
static const struct cgroup v2 = {CGROUP_UNIFIED, {v2_directories, 1}};

static struct oci_resources *resources_of(struct arena *arena, const char *json)
{
	struct oci_resources *resources = arena_new(arena, struct oci_resources);
	struct error *err = &(struct error){};

	assert_ok(schema_decode(arena, "test", &oci_resources_schema, unit_json(arena, json),
				resources, err));
	return resources;
}

static cgroup_settings settings_of(struct arena *arena, const struct cgroup *cgroup,
				   const char *json)
{
	cgroup_settings settings = {};
	struct error *err = &(struct error){};

	assert_ok(cgroup_translate(arena, cgroup, resources_of(arena, json), &settings, err));
	return settings;
}

static const char *written(struct arena *arena, const struct cgroup *cgroup, const char *json)
{
	cgroup_settings settings = settings_of(arena, cgroup, json);
	const char *text = "";

	for_each(setting, settings) {
		text = arena_printf(arena, "%s%s%s=%s", text, *text ? "; " : "", setting->file,
				    setting->value);
		if (setting->other_file)
			text = arena_printf(arena, "%s or %s=%s", text, setting->other_file,
					    setting->other_value);
	}
	return text;
}

TEST(cgroup_each_resource_goes_to_its_file)
{
	static const struct {
		const char *json, *v1, *v2;
	} cases[] = {
		{"{'memory':{'limit':0,'swap':0},'cpu':{'shares':0,'quota':0},'pids':{'limit':0}}",
		 "", ""},
		{"{'memory':{'limit':256,'swap':512}}",
		 "memory.limit_in_bytes=256; memory.memsw.limit_in_bytes=512",
		 "memory.max=256; memory.swap.max=256"},
		{"{'memory':{'limit':256,'swap':256}}",
		 "memory.limit_in_bytes=256; memory.memsw.limit_in_bytes=256",
		 "memory.max=256; memory.swap.max=0"},
		{"{'memory':{'limit':256,'swap':-1}}",
		 "memory.limit_in_bytes=256; memory.memsw.limit_in_bytes=-1",
		 "memory.max=256; memory.swap.max=max"},
		{"{'memory':{'limit':-1}}",
		 "memory.limit_in_bytes=-1; memory.memsw.limit_in_bytes=-1",
		 "memory.max=max; memory.swap.max=max"},
		{"{'memory':{'reservation':9,'swappiness':0,'disableOOMKiller':true}}",
		 "memory.soft_limit_in_bytes=9; memory.swappiness=0; memory.oom_control=1",
		 "memory.low=9"},
		{"{'cpu':{'shares':1024}}", "cpu.shares=1024", "cpu.weight=100"},
		{"{'cpu':{'quota':5000}}", "cpu.cfs_quota_us=5000", "cpu.max=5000 100000"},
		{"{'cpu':{'quota':-1,'period':7000}}",
		 "cpu.cfs_period_us=7000; cpu.cfs_quota_us=-1", "cpu.max=max 7000"},
		{"{'cpu':{'burst':0,'idle':1}}", "cpu.cfs_burst_us=0; cpu.idle=1",
		 "cpu.max.burst=0; cpu.idle=1"},
		{"{'cpu':{'cpus':'0-1','mems':''}}", "cpuset.cpus=0-1", "cpuset.cpus=0-1"},
		{"{'pids':{'limit':-1}}", "pids.max=max", "pids.max=max"},
		{"{'blockIO':{'weight':1000}}", "blkio.bfq.weight=1000 or blkio.weight=1000",
		 "io.bfq.weight=1000 or io.weight=10000"},
		{"{'blockIO':{'weightDevice':[{'major':8,'minor':0,'weight':10}]}}",
		 "blkio.bfq.weight_device=8:0 10 or blkio.weight_device=8:0 10",
		 "io.bfq.weight=8:0 10 or io.weight=8:0 1"},
		{"{'blockIO':{'throttleWriteIOPSDevice':[{'major':8,'minor':1,'rate':0}]}}",
		 "blkio.throttle.write_iops_device=8:1 0", "io.max=8:1 wiops=max"},
		{"{'hugepageLimits':[{'pageSize':'2MB','limit':0}]}",
		 "hugetlb.2MB.limit_in_bytes=0; hugetlb.2MB.rsvd.limit_in_bytes=0",
		 "hugetlb.2MB.max=0; hugetlb.2MB.rsvd.max=0"},
		{"{'rdma':{'mlx':{'hcaHandles':3}}}", "rdma.max=mlx hca_handle=3",
		 "rdma.max=mlx hca_handle=3"},
		{"{'network':{'classID':7,'priorities':[{'name':'lo','priority':2}]}}",
		 "net_cls.classid=7; net_prio.ifpriomap=lo 2"},
		{"{'cpu':{'realtimeRuntime':5,'realtimePeriod':9}}",
		 "cpu.rt_period_us=9; cpu.rt_runtime_us=5"},
		{"{'unified':{'io.max':'8:0 rbps=9\\n8:1 wbps=9\\n'},'pids':{'limit':5}}", NULL,
		 "pids.max=5; io.max=8:0 rbps=9; io.max=8:1 wbps=9"},
	};

	for_each_in_array(row, cases) {
		if (row->v1)
			assert_string_equal(written(arena, &v1, row->json), row->v1);
		if (row->v2)
			assert_string_equal(written(arena, &v2, row->json), row->v2);
	}
}

TEST(cgroup_a_hybrid_host_may_have_a_controller_on_v2)
{
	struct cgroup_directory both[] = {{"cpu", "/v1", "/v1/c"}, {"", "/v2", "/v2/c"}};
	const struct cgroup hybrid = {CGROUP_HYBRID, {both, 2}};

	assert_string_equal(written(arena, &hybrid, "{'memory':{'limit':9},'cpu':{'shares':8}}"),
			    "memory.max=9; cpu.shares=8");
}

TEST(cgroup_bad_resources_are_refused)
{
	static const struct {
		const struct cgroup *cgroup;
		const char *json, *words;
	} cases[] = {
		{&v2, "{'memory':{'limit':9,'swap':8}}", "cannot be less"},
		{&v2, "{'memory':{'swap':8}}", "needs a memory limit"},
		{&v1, "{'memory':{'swappiness':101}}", "at most 100"},
		{&v1, "{'cpu':{'shares':262145}}", "from 2 to 262144"},
		{&v1, "{'hugepageLimits':[{'pageSize':'../2MB','limit':1}]}", "no page size"},
		{&v1, "{'unified':{'memory.max':'1'}}", "needs cgroup v2"},
		{&v2, "{'unified':{'../memory.max':'1'}}", "CONTROLLER.PARAMETER"},
		{&v2, "{'unified':{'child/memory.max':'1'}}", "CONTROLLER.PARAMETER"},
		{&v2, "{'unified':{'cgroup.procs':'1'}}", "no setting"},
	};

	for_each_in_array(row, cases)
		assert_refused(cgroup_translate(arena, row->cgroup, resources_of(arena, row->json),
						&(cgroup_settings){}, err),
			       row->words);
}

TEST(cgroup_weight_rises_with_shares_and_keeps_the_landmarks)
{
	static const uint64_t pairs[][2] = {{1, 1},	 {2, 1},	  {3, 2},
					    {102, 17},	 {512, 59},	  {1024, 100},
					    {2048, 174}, {262143, 10000}, {1 << 30, 10000}};

	for_each_in_array(pair, pairs)
		assert_int_equal(cgroup_weight_from_shares((*pair)[0]), (*pair)[1]);
	for (uint64_t shares = 2; shares < 262144; shares += 1 + shares / 64)
		assert_in_range(cgroup_weight_from_shares(shares + 1) -
					cgroup_weight_from_shares(shares),
				0, 1);
}

static const char *show_value(struct arena *arena, const struct variant *value)
{
	const char *text = "";

	if (value->type[0] == 's')
		return value->text;
	if (value->type[0] != 'a' && value->type[0] != '(')
		return arena_printf(arena, "%" PRId64, (int64_t)value->number);
	for_each(item, value->items)
		text = arena_printf(arena, "%s%s%s", text, *text ? "," : "",
				    show_value(arena, item));
	return arena_printf(arena, "[%s]", text);
}

static const char *show(struct arena *arena, const unit_properties *properties)
{
	const char *text = "";

	for_each(property, *properties)
		text = arena_printf(arena, "%s%s%s:%s=%s", text, *text ? " " : "", property->name,
				    property->value.type, show_value(arena, &property->value));
	return text;
}

TEST(cgroup_limits_become_unit_properties)
{
	static const struct {
		const struct cgroup *cgroup;
		const char *json, *properties;
	} cases[] = {
		{&v2, "{'memory':{'limit':9,'swap':-1},'pids':{'limit':5}}",
		 "TasksMax:t=5 MemoryMax:t=9 MemorySwapMax:t=-1"},
		{&v2, "{'cpu':{'quota':12345}}",
		 "CPUQuotaPeriodUSec:t=100000 CPUQuotaPerSecUSec:t=130000"},
		{&v2, "{'cpu':{'cpus':'0,9','shares':1024}}",
		 "CPUWeight:t=100 AllowedCPUs:ay=[1,2]"},
		{&v2, "{'unified':{'memory.high':'1K','memory.oom.group':'1','misc.max':'x'}}",
		 "MemoryHigh:t=1024 OOMPolicy:s=kill"},
		{&v1, "{'memory':{'limit':9},'cpu':{'shares':8,'cpus':'0'}}",
		 "MemoryLimit:t=9 CPUShares:t=8"},
		{&v1, "{'cpu':{'quota':5000,'period':10000}}",
		 "CPUQuotaPeriodUSec:t=10000 CPUQuotaPeriodUSec:t=10000 CPUQuotaPerSecUSec:t=500000"},
	};

	for_each_in_array(row, cases) {
		cgroup_settings settings = settings_of(arena, row->cgroup, row->json);
		unit_properties properties = {};
		properties_from_settings(arena, &settings, &properties);
		assert_string_equal(show(arena, &properties), row->properties);
	}
}

TEST(cgroup_device_rules_become_unit_properties)
{
	const char *rules =
		"{'devices':[{'allow':true,'type':'c','major':1,'minor':3,'access':'rw'},"
		"{'allow':true,'type':'b','access':'m'},{'allow':true,'type':'c','major':136},"
		"{'allow':true,'type':'c','major':8}]}";
	const char *drivers = "Character devices:\n  1 mem\n136 pts\n\nBlock devices:\n  8 sd";
	struct device_policy policy;
	unit_properties properties = {};

	assert_ok(device_policy_from_rules(arena, resources_of(arena, rules), &policy, err));
	properties_from_devices(arena, &policy, drivers, &properties);
	assert_string_equal(
		show(arena, &properties),
		"DevicePolicy:s=strict DeviceAllow:a(ss)=[[/dev/char/1:3,rw],[block-*,m],[char-pts,rwm]]");
}

TEST(cgroup_device_rules_that_make_no_sense_are_refused)
{
	static const char *const cases[][2] = {
		{"{'devices':[{'allow':true,'type':'c','major':1},{'allow':false,'type':'c','major':1,'minor':3}]}",
		 "devices[1]: it takes back a part"},
		{"{'devices':[{'allow':true,'type':'p'}]}", "not a, b or c"},
		{"{'devices':[{'allow':true,'access':'rx'}]}", "r, w and m"},
		{"{'devices':[{'allow':true,'type':'c','major':4294967297}]}", "out of range"},
	};
	struct device_policy policy;

	for_each_in_array(row, cases)
		assert_refused(device_policy_from_rules(arena, resources_of(arena, (*row)[0]),
							&policy, err),
			       (*row)[1]);
}

static int annotate(struct arena *arena, const char *name, const char *value,
		    unit_properties *properties, struct error *err)
{
	string_map annotations = {};

	string_map_set(arena, &annotations, "org.example.other", "not a value");
	string_map_set(arena, &annotations, arena_printf(arena, "org.systemd.property.%s", name),
		       value);
	return properties_from_annotations(arena, &annotations, properties, err);
}

TEST(cgroup_annotations_become_unit_properties)
{
	static const char *const cases[][3] = {
		{"A", "true", "A:b=1"},
		{"A", "-5", "A:i=-5"},
		{"A", "@u 5", "A:u=5"},
		{"A", "'it\\'s'", "A:s=it's"},
		{"A", "[\"a.service\", 'b']", "A:as=[a.service,b]"},
		{"A", "[byte 1, 2]", "A:ay=[1,2]"},
		{"A", "@as []", "A:as=[]"},
		{"A", "[('a', uint64 1)]", "A:a(st)=[[a,1]]"},
		{"StopUSec", "uint64 7", "StopUSec:t=7"},
		{"StopSec", "1.5", "StopUSec:t=1500000"},
	};
	static const char *const refused[][2] = {
		{"A", ""},
		{"A", "word"},
		{"A", "'open"},
		{"A", "'open\\"},
		{"A", "1 2"},
		{"A", "byte 256"},
		{"A", "[]"},
		{"A", "[1, 'a']"},
		{"A", "()"},
		{"A", "@s 1"},
		{"A", "[[[[[[[[[1]]]]]]]]]"},
		{"A-B", "1"},
		{"StopSec", "'1'"},
		{"StopSec", "-1"},
	};

	for_each_in_array(row, cases) {
		unit_properties properties = {};
		assert_ok(annotate(arena, (*row)[0], (*row)[1], &properties, err));
		assert_string_equal(show(arena, &properties), (*row)[2]);
	}
	for_each_in_array(row, refused)
		assert_refused(annotate(arena, (*row)[0], (*row)[1], &(unit_properties){}, err),
			       "annotation org.systemd.property.");
}

TEST(cgroup_an_update_keeps_what_it_does_not_name)
{
	struct oci_resources *present = resources_of(
		arena,
		"{'memory':{'limit':100,'swap':300},'cpu':{'quota':10,'period':50,'shares':1024},"
		"'blockIO':{'throttleReadBpsDevice':[{'major':8,'minor':0,'rate':1},{'major':8,'minor':1,'rate':2}]}}");
	struct oci_resources *update = resources_of(
		arena,
		"{'memory':{'limit':200},'cpu':{'quota':20,'shares':0},'pids':{'limit':7},"
		"'blockIO':{'throttleReadBpsDevice':[{'major':8,'minor':1,'rate':3},{'major':9,'minor':1,'rate':4}]}}");
	auto_buffer struct buffer merged = {};

	resources_complete(update, present);
	assert_int_equal(update->memory.swap.value, 300);
	assert_int_equal(update->cpu.period.value, 50);
	resources_merge(arena, present, update);
	json_write(schema_encode(arena, &oci_resources_schema, present), JSON_COMPACT, &merged);
	assert_string_equal(
		written(arena, &v2, merged.bytes),
		"pids.max=7; memory.max=200; memory.swap.max=100; cpu.weight=100; cpu.max=20 50; "
		"io.max=8:0 rbps=1; io.max=8:1 rbps=3; io.max=9:1 rbps=4");
}
