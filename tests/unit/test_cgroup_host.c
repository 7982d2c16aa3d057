/* What is read from the host, on made-up files: hierarchies, scopes, statistics and resctrl. */
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "runtime/linux/cgroup/files.h"
#include "runtime/linux/cgroup/scope.h"
#include "runtime/linux/resctrl.h"
#include "tests/unit/unit.h"

static const char *make_tree(struct arena *arena, const char *const files[][2], size_t count)
{
	char *top = arena_printf(arena, "%s/runcage-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");

	assert_non_null(mkdtemp(top));
	for (size_t i = 0; i < count; i++) {
		const char *path = arena_printf(arena, "%s/%s", top, files[i][0]);
		assert_int_equal(
			make_directories(arena_copy(arena, path, path_last(path) - path), 0700), 0);
		assert_int_equal(
			replace_file_at(AT_FDCWD, path, files[i][1], strlen(files[i][1]), 0600), 0);
	}
	return top;
}

TEST(cgroup_membership_keeps_colons_in_a_path)
{
	cgroup_hierarchies all = cgroup_parse_membership(
		arena, arena_string(arena, "3:cpu,cpuacct:/a:b:c\n1:name=systemd:/\n0::/x\n"));

	assert_int_equal(all.count, 3);
	assert_string_equal(all.items[0].controllers, "cpu,cpuacct");
	assert_string_equal(all.items[0].cgroup, "/a:b:c");
	assert_string_equal(all.items[2].controllers, "");
}

TEST(cgroup_mounts_are_found_by_controller)
{
	static const char text[] =
		"1 0 0:1 / /sys/fs/cgroup rw - tmpfs cgroup rw,cpu\n"
		"2 1 0:2 / /cg/set rw - cgroup none rw,cpuset\n"
		"3 1 0:3 / /cg/my\\040cpu rw shared:1 - cgroup none rw,cpuacct,cpu\n"
		"4 3 0:3 /docker/a /cg/my\\040cpu rw - cgroup none rw,cpuacct,cpu\n"
		"5 1 0:3 /other /elsewhere rw - cgroup none rw,cpuacct,cpu\n";
	const char *mount = NULL, *root = NULL;

	assert_false(
		cgroup_parse_mounts(arena, arena_string(arena, text), "memory", &mount, &root));
	assert_false(cgroup_parse_mounts(arena, arena_string(arena, text), "", &mount, &root));
	assert_true(cgroup_parse_mounts(arena, arena_string(arena, text), "cpu,cpuacct", &mount,
					&root));
	assert_string_equal(mount, "/cg/my cpu");
	assert_string_equal(root, "/docker/a");
}

TEST(cgroup_scopes_are_named_as_systemd_names_them)
{
	static const char *const cases[][2] = {
		{NULL, "/system.slice/c\\x2b1.scope"},
		{":docker:abc", "/system.slice/docker-abc.scope"},
		{"a-b-c.slice:p:n", "/a.slice/a-b.slice/a-b-c.slice/p-n.scope"},
		{"-.slice:p:n", "/p-n.scope"},
		{"cpu.slice:_p:n", "/_cpu.slice/__p-n.scope"},
	};
	static const char *const refused[] = {
		"/plain",	  "a.slice:p",	    "a.slice:p:n:x",	"a:p:n",
		"a--b.slice:p:n", "a.slice:p:../n", "a.slice:p:b.slice"};
	struct scope_name name;

	for_each_in_array(row, cases) {
		assert_ok(scope_name_parse(arena, &(struct cgroup_request){(*row)[0], "c+1"}, false,
					   &name, err));
		assert_string_equal(name.path, (*row)[1]);
	}
	for_each_in_array(path, refused)
		assert_refused(scope_name_parse(arena, &(struct cgroup_request){*path, "c"}, false,
						&name, err),
			       "linux.cgroupsPath");
}

static struct cgroup_stats stats_of(struct arena *arena, const char *controllers,
				    const char *const files[][2], size_t count)
{
	const char *top = make_tree(arena, files, count);
	struct cgroup_directory directory = {controllers, top, top};
	struct cgroup_stats stats;

	cgroup_read_stats(arena, &(struct cgroup){.directories = {&directory, 1}}, CGROUP_STATS_ALL,
			  &stats);
	assert_int_equal(remove_tree_at(AT_FDCWD, top), 0);
	return stats;
}

static void assert_the_same_figures(const struct cgroup_stats *stats)
{
	assert_int_equal(stats->cpu.usage_ns.value, 7000);
	assert_int_equal(stats->cpu.throttled_ns.value, 3000);
	assert_int_equal(stats->memory.with_swap.usage.value, 30);
	assert_int_equal(stats->memory.swap.usage.value, 10);
	assert_int_equal(stats->memory.oom_kills.value, 2);
	assert_false(stats->memory.memory.peak.set);
	assert_true(stats->pids.limit.value == UINT64_MAX);
	assert_int_equal(stats->pids.limit_hits.value, 4);
	assert_false(stats->pids.usage.set);
	assert_int_equal(stats->io.count, 1);
	assert_memory_equal(stats->io.items, (&(struct cgroup_io_stats){8, 16, 100, 200, 1, 2}),
			    sizeof(struct cgroup_io_stats));
	assert_int_equal(stats->hugetlb.count, 1);
	assert_string_equal(stats->hugetlb.items[0].page_size, "2MB");
	assert_int_equal(stats->hugetlb.items[0].bytes.usage.value, 6);
}

TEST(cgroup_statistics_of_v1)
{
	static const char *const files[][2] = {
		{"cpuacct.usage", "7000\n"},
		{"cpuacct.usage_percpu", "3000 4000 \n"},
		{"cpu.stat", "nr_periods 1\nthrottled_time 3000\n"},
		{"memory.usage_in_bytes", "20\n"},
		{"memory.memsw.usage_in_bytes", "30\n"},
		{"memory.oom_control", "under_oom 0\noom_kill 2\n"},
		{"pids.max", "max\n"},
		{"pids.events", "max 4\n"},
		{"blkio.throttle.io_service_bytes_recursive",
		 "8:16 Read 100\n8:16 Write 200\n8:16 Total 300\nTotal 300\n"},
		{"blkio.throttle.io_serviced_recursive", "8:16 Read 1\n8:16 Write 2\nTotal 3\n"},
		{"hugetlb.2MB.usage_in_bytes", "6\n"},
		{"hugetlb.2MB.rsvd.usage_in_bytes", "9\n"},
	};
	struct cgroup_stats stats =
		stats_of(arena, "cpu,cpuacct,memory,pids,blkio,hugetlb", files, COUNT_OF(files));

	assert_the_same_figures(&stats);
	assert_int_equal(stats.cpu.per_cpu_ns.count, 2);
	assert_false(stats.cpu_pressure.some.set);
}

TEST(cgroup_statistics_of_v2)
{
	static const char *const files[][2] = {
		{"cpu.stat", "usage_usec 7\nthrottled_usec 3\n"},
		{"cpu.pressure", "some avg10=1.25 avg60=0.00 avg300=0.00 total=99\n"},
		{"memory.current", "20\n"},
		{"memory.swap.current", "10\n"},
		{"memory.events", "max 5\noom 3\noom_kill 2\n"},
		{"pids.max", "max\n"},
		{"pids.events", "max 4\n"},
		{"io.stat", "8:16 rbytes=100 wbytes=200 rios=1 wios=2 dbytes=0 dios=0\n"},
		{"hugetlb.2MB.current", "6\n"},
		{"hugetlb.2MB.rsvd.current", "9\n"},
	};
	struct cgroup_stats stats = stats_of(arena, "", files, COUNT_OF(files));

	assert_the_same_figures(&stats);
	assert_true(stats.cpu_pressure.some.avg10 == 1.25);
	assert_int_equal(stats.cpu_pressure.some.total_us, 99);
	assert_false(stats.cpu_pressure.full.set);
}

static const char *const resctrl_files[][2] = {
	{"info/last_cmd_status", "ok\n"},
	{"mon_groups/.keep", ""},
	{"gold/schemata", "    L3:0=007f0;1=0001F\n    MB:0= 20;1=100\n"},
	{"gold/tasks", ""},
	{"gold/mon_groups/.keep", ""},
};

TEST(resctrl_a_container_without_a_class_gets_its_own)
{
	const char *root = make_tree(arena, resctrl_files, COUNT_OF(resctrl_files)), *group;
	const struct oci_intel_rdt rdt = {};
	string_list made = {};

	assert_ok(resctrl_locate(arena, root, &rdt, "c1", &group, &made, err));
	assert_string_equal(group, arena_printf(arena, "%s/c1", root));
	assert_ok(resctrl_destroy(&made, err));
	assert_ok(resctrl_create(group, &rdt, err));
	assert_refused(resctrl_locate(arena, root, &rdt, "c1", &group, &(string_list){}, err),
		       "exists already");
	assert_ok(resctrl_destroy(&made, err));
	assert_int_equal(access(group, F_OK), -1);

	/* A plain folder has no schemata to write to, which stands for a kernel that refuses. */
	assert_refused(
		resctrl_create(group, &(struct oci_intel_rdt){.l3_cache_schema = "L3:0=f"}, err),
		"write L3:0=f");
	assert_int_equal(access(group, F_OK), -1);
	assert_int_equal(remove_tree_at(AT_FDCWD, root), 0);
}

TEST(resctrl_a_named_class_is_shared_and_stays)
{
	const char *root = make_tree(arena, resctrl_files, COUNT_OF(resctrl_files)), *group;
	const char *gold = arena_printf(arena, "%s/gold", root);
	struct oci_intel_rdt rdt = {"gold", .l3_cache_schema = "L3:0=7f0;1=1f\nMB:0=90",
				    .mem_bw_schema = "MB:0=20", .enable_monitoring = true};
	string_list made = {};

	assert_ok(resctrl_locate(arena, root, &rdt, "c1", &group, &made, err));
	assert_string_equal(group, arena_printf(arena, "%s/mon_groups/c1", gold));
	assert_ok(resctrl_create(group, &rdt, err));
	const char *tasks = arena_printf(arena, "%s/tasks", group);
	assert_int_equal(replace_file_at(AT_FDCWD, tasks, "", 0, 0600), 0);
	assert_ok(resctrl_join(group, 42, err));
	assert_string_equal(cgroup_read_text(arena, gold, "tasks"), "42");
	assert_string_equal(cgroup_read_text(arena, group, "tasks"), "42");
	assert_int_equal(unlink(tasks), 0);
	assert_ok(resctrl_destroy(&made, err));
	assert_int_equal(access(group, F_OK), -1);
	assert_non_null(strstr(cgroup_read_text(arena, gold, "schemata"), "L3:0=007f0"));

	assert_ok(resctrl_update(group, &(struct oci_intel_rdt){.mem_bw_schema = "MB:0=50"}, err));
	assert_memory_equal(cgroup_read_text(arena, gold, "schemata"), "MB:0=50\n", 8);
	assert_int_equal(remove_tree_at(AT_FDCWD, root), 0);
}

TEST(resctrl_what_cannot_be_given_is_refused)
{
	const char *root = make_tree(arena, resctrl_files, COUNT_OF(resctrl_files)), *group;
	const struct {
		struct oci_intel_rdt rdt;
		const char *words;
	} cases[] = {
		{{"gold", .mem_bw_schema = "MB:0=30"}, "another value for MB:0"},
		{{"gold", .l3_cache_schema = "L3:2=f"}, "another value for L3:2"},
		{{"silver"}, "there is no class"},
	};
	string_list made = {};

	for_each_in_array(row, cases)
		assert_refused(resctrl_locate(arena, root, &row->rdt, "c1", &group, &made, err),
			       row->words);
	assert_int_equal(remove_tree_at(AT_FDCWD, root), 0);
	assert_refused(resctrl_locate(arena, root, &cases[0].rdt, "c1", &group, &made, err),
		       "resctrl is not mounted");
}
