/* Reading and checking config.json and process.json. */
#include "tests/unit/unit.h"

#include "spec/config.h"
#include "spec/example.h"

#define PROCESS(more) "'process':{'cwd':'/','args':['sh']," more "}"
#define NAMESPACE(type) "'namespaces':[{'type':'" type "'}]"
#define SECCOMP(more) "'linux':{'seccomp':{'defaultAction':'SCMP_ACT_LOG'," more "}}"
#define LONG_NAME "hhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhh"
#define ROOT_MAP "[{'containerID':0,'hostID':1000,'size':1}]"

static int read_config(struct arena *arena, const char *members, struct oci_config *config,
		       struct error *err)
{
	const char *text =
		arena_printf(arena, "{'ociVersion':'1.0.2-dev','root':{'path':'r'},%s}", members);

	return config_from_json(arena, "config.json", unit_json(arena, text), config, err);
}

TEST(config_refusals_name_the_field)
{
	static const char *const cases[][2] = {
		{PROCESS("'user':{'uid':'1000'}"),
		 "config.json: process.user.uid: expected a number"},
		{PROCESS("'user':{'uid':4294967295}"),
		 "process.user.uid: 4294967295 is out of range"},
		{PROCESS("'user':{'gid':-1}"), "process.user.gid: -1 is out of range"},
		{PROCESS("'user':{'additionalGids':[1,4294967295]}"), "additionalGids[1]"},
		{PROCESS("'user':{'username':'nobody'}"), "process.user.username: is for Windows"},
		{PROCESS("'commandLine':'sh'"), "process.commandLine: is for Windows"},
		{PROCESS("'env':['A=1','B']"), "process.env[1]: expected NAME=VALUE"},
		{PROCESS("'env':['=1']"), "process.env[0]"},
		{PROCESS("'oomScoreAdj':1001"), "process.oomScoreAdj"},
		{PROCESS("'rlimits':[{'type':'RLIMIT_CORE'},{'type':'RLIMIT_CORE'}]"),
		 "rlimits[1]: duplicate"},
		{PROCESS("'rlimits':[{'type':'RLIMIT_CORE','soft':2,'hard':1}]"),
		 "exceeds the hard"},
		{PROCESS("'scheduler':{'policy':'SCHED_OTHER','nice':20}"), "scheduler.nice"},
		{PROCESS("'ioPriority':{'class':'IOPRIO_CLASS_BE','priority':8}"),
		 "ioPriority.priority"},
		{"'process':{'cwd':'tmp','args':['sh']}", "process.cwd: must be an absolute"},
		{"'process':{'args':['sh']}", "process.cwd: is required"},
		{"'process':{'cwd':'/','args':[]}", "process.args"},
		{"'hostname':'h'", "hostname: needs a uts namespace"},
		{"'domainname':'h'", "domainname: needs a uts namespace"},
		{"'Windows':{'layerFolders':['C:']}", "windows: is for another platform"},
		{"'annotations':{'':'x'}", "annotations"},
		{"'hooks':{'poststop':[{'path':'hook'}]}", "hooks.poststop[0].path"},
		{"'hooks':{'prestart':[{'path':'/hook','timeout':0}]}",
		 "hooks.prestart[0].timeout"},
		{"'mounts':[{'destination':'/a','options':['rbind']}]",
		 "mounts[0]: a bind mount needs"},
		{"'mounts':[{'destination':'/a','uidMappings':" ROOT_MAP "}]", "come together"},
		{"'linux':{'namespaces':[{'type':'pid'},{'type':'pid'}]}", "[1]: duplicate pid"},
		{"'linux':{" NAMESPACE("net") "}", "is not one of"},
		{"'linux':{'namespaces':[{'type':'pid','path':'ns'}]}", "namespaces[0].path"},
		{"'linux':{'uidMappings':" ROOT_MAP "}", "uidMappings: needs a user namespace"},
		{"'linux':{" NAMESPACE("user") "}", "uidMappings: is required"},
		{PROCESS("'user':{'gid':1}") ",'linux':{" NAMESPACE(
			 "user") ",'uidMappings':" ROOT_MAP ",'gidMappings':" ROOT_MAP "}",
		 "gidMappings: does not map 1"},
		{"'linux':{" NAMESPACE("user") ",'uidMappings':[{'hostID':4294967295,'size':2}]}",
		 "beyond the highest id"},
		{"'linux':{'maskedPaths':['/a']}", "maskedPaths: needs a mount namespace"},
		{"'linux':{" NAMESPACE("mount") ",'readonlyPaths':['a']}", "readonlyPaths[0]"},
		{"'linux':{'sysctl':{'kernel.core_pattern':'x'}}", "not confined to a namespace"},
		{"'linux':{'sysctl':{'net.core.somaxconn':'1'}}", "needs a network namespace"},
		{"'linux':{'devices':[{'path':'/dev/x','type':'a'}]}", "devices[0].type"},
		{"'linux':{'devices':[{'path':'/dev/x','type':'c','major':4097}]}",
		 "devices[0].major"},
		{"'linux':{" NAMESPACE("network") ",'netDevices':{'a/b':{}}}",
		 "cannot name an interface"},
		{"'linux':{" NAMESPACE("time") ",'timeOffsets':{'realtime':{}}}", "realtime"},
		{"'linux':{'intelRdt':{'closID':'..'}}", "closID"},
		{"'linux':{'seccomp':{'syscalls':[{'names':['a'],'action':'b'}]}}",
		 "defaultAction"},
		{"'hostname':'" LONG_NAME "','linux':{" NAMESPACE("uts") "}",
		 "hostname: is longer"},
		{"'mounts':[{'destination':''}]", "destination must not be empty"},
		{"'linux':{'personality':{'domain':'LINUX','flags':['a']}}", "personality.flags"},
		{"'linux':{'sysctl':{'kernel.hostname':'h'}}", "set by the field hostname"},
		{"'linux':{'devices':[{'path':'x','type':'p'}]}", "devices[0].path"},
		{"'linux':{'namespaces':[{'type':'time','path':'/t'}],'timeOffsets':{'boottime':{}}}",
		 "that is joined"},
		{"'linux':{'intelRdt':{'schemata':['L3:0=f\\nMB:0=1']}}", "must be one line"},
		{SECCOMP("'defaultErrnoRet':1"), "defaultErrnoRet: SCMP_ACT_LOG returns no errno"},
		{SECCOMP("'listenerMetadata':'m'"), "listenerMetadata: needs a listenerPath"},
		{SECCOMP("'syscalls':[{'name':'mount','action':'SCMP_ACT_KILL'}]"),
		 "syscalls[0].names"},
		{SECCOMP("'syscalls':[{'names':['a'],'action':'SCMP_ACT_ALLOW','errnoRet':1}]"),
		 "syscalls[0].errnoRet"},
		{"'linux':{'intelRdt':{'memBwSchema':'L3:0=f'}}", "memBwSchema"},
		{"'linux':{'intelRdt':{'memBwSchema':'MB:0=20\\nL3:0=f'}}", "memBwSchema"},
		{"'linux':{'resources':{'blockIO':{'weightDevice':[{'major':8}]}}}",
		 "weightDevice[0]: needs"},
		{"'linux':{'resources':{'rdma':{'mlx':{'handles':1}}}}", "rdma.mlx: needs"},
	};
	struct oci_config config;

	for_each_in_array(row, cases)
		assert_refused(read_config(arena, (*row)[0], &config, err), (*row)[1]);
	assert_refused(
		config_from_json(arena, "c",
				 unit_json(arena, "{'ociVersion':'2.0.0','root':{'path':'r'}}"),
				 &config, err),
		"ociVersion");
}

TEST(config_takes_nulls_other_cases_and_unknown_keys)
{
	struct oci_config config;

	assert_ok(read_config(arena,
			      "'HostName':'','mounts':null,'future':[1],'windows':{},"
			      "'LINUX':{'seccomp':{},'Namespaces':[{'Type':'pid','path':''}]}",
			      &config, err));
	assert_null(config.hostname);
	assert_null(config.process);
	assert_null(config.os.seccomp);
	assert_true(config_makes_namespace(&config, NAMESPACE_PID));
}

TEST(config_of_a_process_alone_is_checked_alike)
{
	struct oci_process process;

	assert_ok(process_from_json(arena, "p.json",
				    unit_json(arena, "{'cwd':'/','args':['a'],'selinuxLabel':''}"),
				    &process, err));
	assert_null(process.selinux_label);
	assert_refused(process_from_json(arena, "p.json",
					 unit_json(arena, "{'cwd':'.','args':['a']}"), &process,
					 err),
		       "p.json: cwd: must be");
}

TEST(config_sysctl_keys_stay_in_their_namespace)
{
	static const char *const outside[] = {"net/../kernel/core_pattern",
					      "net.//.kernel.core_pattern",
					      "network.x",
					      "kernel.shmmax2",
					      "",
					      "net..core"};

	assert_string_equal(sysctl_path(arena, "net.ipv4.conf.eth0/1.rp_filter"),
			    "net/ipv4/conf/eth0.1/rp_filter");
	assert_string_equal(sysctl_path(arena, "net/ipv4/conf/eth0.1/rp_filter"),
			    "net/ipv4/conf/eth0.1/rp_filter");
	assert_int_equal(sysctl_namespace(arena, "fs/mqueue/msg_max"), NAMESPACE_IPC);
	for_each_in_array(key, outside)
		assert_int_equal(sysctl_namespace(arena, *key), NAMESPACE_TYPES);
}

TEST(config_examples_read_back_as_written)
{
	for (int rootless = 0; rootless < 2; rootless++) {
		struct json *written = schema_encode(
			arena, &oci_config_schema,
			config_example(arena, &(struct example_options){true, rootless, 7, 8}));
		auto_buffer struct buffer first = {}, second = {};
		struct oci_config config;

		assert_ok(config_from_json(arena, "example", written, &config, err));
		json_write(written, JSON_COMPACT, &first);
		json_write(schema_encode(arena, &oci_config_schema, &config), JSON_COMPACT,
			   &second);
		assert_string_equal(first.bytes, second.bytes);
	}
}
