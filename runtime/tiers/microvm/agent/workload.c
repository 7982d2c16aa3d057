/* The container in the guest. Its config has been tightened, and its filters compiled, on the host.
 */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/library.h"
#include "base/path.h"
#include "runtime/launch/child.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/plan/tier.h"
#include "runtime/tiers/microvm/agent/agent.h"

#define CGROUP "/sys/fs/cgroup/workload"
/* FUSE's, which older headers lack. */
#define VIRTIOFS_MAGIC 0x65735546
#define DELETED " (deleted)"

struct cgroup workload_cgroup;
struct guest_setup setup;

static struct profile profile;
static struct counter {
	const char *file, *key;
	int fd;
	long told;
} counters[GUEST_LIMITS] = {
	[GUEST_MEMORY] = {CGROUP "/memory.events", "\noom_kill ", -1},
	[GUEST_TASKS] = {CGROUP "/pids.events", "max ", -1},
};

/* In place of the library's, which a static program could not do. Nothing here needs it. */
int library_load(const char *name, const struct library_symbol *symbols, size_t count,
		 struct error *err)
{
	(void)symbols, (void)count;
	return fail(err, -ENOSYS, "load %s in the microVM", name);
}

static struct syscall_filter as_filter(const struct compiled_filter *compiled)
{
	return (struct syscall_filter){(struct sock_filter *)compiled->instructions.items,
				       compiled->instructions.count, compiled->flags};
}

static int take_filters(struct child *child, struct error *err)
{
	(void)err;
	child->allowlist = as_filter(&setup.allowlist);
	child->config_filter = as_filter(&setup.filter);
	return 0;
}

static int enter_root(struct child *child, struct rootfs *rootfs, struct error *err)
{
	return rootfs_enter(rootfs, err) ?: child_become_workload(child, err);
}

static struct plan_options plan_options(void)
{
	static const struct tier tier = {"guest", .root = "", .build_filters = take_filters,
					 .start = enter_root, .enter = child_become_workload};

	return (struct plan_options){"workload", .no_new_keyring = true,
				     .grantable_capabilities = credentials_all(), .tier = &tier};
}

/*
 * A mount of the host's becomes one of the guest's when it is first entered. Until then it seems a
 * folder of the root with the other's inode number, and that may be the number of the root itself.
 */
static void tell_mounts_from_root(void)
{
	auto_close int root = open_at(AT_FDCWD, MACHINE_ROOT, O_PATH | O_DIRECTORY);
	struct stat top, point;

	if (fstat(root, &top) < 0)
		return;
	for_each(mount, setup.config.mounts) {
		auto_close int found = open_in_root(root, mount->destination, O_PATH);
		if (fstat(found, &point) == 0 && is_same_file(&point, &top))
			close_fd(&(int){
				open_in_root(root, mount->destination, O_PATH | O_DIRECTORY)});
	}
}

int workload_start(const struct launch_io *io, struct launched_process *init, struct error *err)
{
	static struct arena arena;
	const struct plan_options options = plan_options();
	auto_close int folder = open_at(AT_FDCWD, "/", O_RDONLY | O_DIRECTORY);
	struct plan plan;
	const struct launch launch = {&arena, &plan, &workload_cgroup, io,
				      .has_sealed_binary = true};

	profile = (struct profile){.hardened = setup.is_hardened, .network = NETWORK_NONE};
	tell_mounts_from_root();
	if ((setup.has_egress && network_add_second_addresses(err) < 0) ||
	    cgroup_locate(&arena, &(struct cgroup_request){"/workload"}, &workload_cgroup, err) <
		    0 ||
	    plan_container(&arena, &setup.config, &profile, &options, &plan, err) < 0 ||
	    launch_init(&launch, folder, init, &(string_list){}, err) < 0)
		return err->code;
	for_each_in_array(counter, counters)
		counter->fd = open_at(AT_FDCWD, counter->file, O_RDONLY);
	return gate_open(folder, -1, err);
}

int workload_exec(struct arena *arena, const struct oci_process *process,
		  const struct launch_io *io, const struct launched_process *init,
		  struct launched_process *launched, struct error *err)
{
	const struct plan_options options = plan_options();
	const struct launch_target target = {init->pid, init->pidfd, &(string_list){}};
	struct plan plan;

	return plan_exec(arena, &setup.config, &profile, process, &options, &plan, err)
		       ?: launch_exec(&(struct launch){arena, &plan, &workload_cgroup, io,
						       .has_sealed_binary = true},
				      &target, launched, err);
}

void workload_report_counts(void)
{
	for_each_in_array(counter, counters) {
		char text[256] = "";
		const char *line = pread(counter->fd, text, sizeof(text) - 1, 0) > 0
					   ? strstr(text, counter->key)
					   : NULL;
		long count = line ? strtol(line + strlen(counter->key), NULL, 10) : 0;
		if (count <= counter->told)
			continue;
		counter->told = count;
		serial_send((struct note){NOTE_COUNT, counter - counters,
					  (int32_t)MIN(count, INT32_MAX)},
			    NULL);
	}
}

void workload_forget_counts(void)
{
	for_each_in_array(counter, counters)
		counter->told = 0;
}

/* After a save, virtiofsd finds each file again by its path. */
static int check_link(struct arena *arena, const char *link, struct error *err)
{
	const char *path = path_read_link(arena, AT_FDCWD, link);
	const char *mark = path ? strstr(path, DELETED) : NULL;
	struct statfs about;

	if (!text_is(mark, DELETED) || statfs(link, &about) < 0 || about.f_type != VIRTIOFS_MAGIC)
		return 0;
	return refuse(err, "it has the deleted file %.*s open", (int)(mark - path), path);
}

static int check_links(struct arena *arena, const char *folder, struct error *err)
{
	auto_closedir DIR *listing = open_listing(AT_FDCWD, folder);

	for (struct dirent *entry; listing && (entry = next_entry(listing));)
		if (check_link(arena, arena_printf(arena, "%s/%s", folder, entry->d_name), err) < 0)
			return err->code;
	return 0;
}

int workload_stand_still(struct error *err)
{
	auto_arena struct arena arena = {};
	pid_list pids = {};

	if (cgroup_freeze(&workload_cgroup, true, err) < 0 ||
	    cgroup_processes(&arena, &workload_cgroup, &pids, err) < 0)
		return err->code;
	for_each(pid, pids)
		if (check_links(&arena, arena_printf(&arena, "/proc/%d/fd", *pid), err) < 0 ||
		    check_links(&arena, arena_printf(&arena, "/proc/%d/map_files", *pid), err) < 0)
			return err->code;
	/* What has been written through a mapping has to be in the files that are copied. */
	sync();
	return 0;
}
