/* The steps of an init and of an `exec`, in order, while they still have their privileges. */
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "hooks/run.h"
#include "runtime/launch/child.h"
#include "runtime/linux/attributes.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/foreign.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/linux/procfs.h"
#include "runtime/plan/tier.h"

static int enter_network(void *child, struct error *err)
{
	return child_enter_network(child, err);
}

static int enter_cgroup(void *child, struct error *err)
{
	return child_enter_cgroup(child, err);
}

static int ask_for_source(void *context, size_t index, struct error *err)
{
	struct child *child = context;
	auto_fd_list struct fd_list fds = {};
	struct message reply;

	if (child_enter_cgroup(child, err) < 0 ||
	    channel_send(child->channel, MESSAGE_OPEN_SOURCE, (int)index, NULL, err) < 0 ||
	    channel_expect(child->channel, MESSAGE_GO_ON, &reply, &fds, err) < 0)
		return err->code;
	return fds.count == 1 ? take_fd(&fds.fds[0]) : fail(err, -EBADMSG, "receive its source");
}

/* Changing ids makes a process dumpable again where fs.suid_dumpable says so. */
static int take_namespace_ids(struct child *child, struct error *err)
{
	const struct oci_process *process = child->plan->process.oci;

	if (!child->in_user_namespace)
		return 0;
	return credentials_become_namespace_root(process ? &process->user : NULL, err)
		       ?: child_conceal(child, err);
}

/* On top of the host's, so that it goes with the old root. */
static int show_whole_proc(struct child *child, struct error *err)
{
	int result = child->whole_proc < 0 ? 0
					   : or_errno(move_mount(child->whole_proc, "", AT_FDCWD,
								 "/proc", MOVE_MOUNT_F_EMPTY_PATH));

	return result < 0 ? fail(err, result, "give the user namespace a whole /proc") : 0;
}

/* Not in the clone: this way the parent makes the cgroup meanwhile. */
static int make_namespaces(struct child *child, struct rootfs *rootfs, struct error *err)
{
	uint64_t flags = CLONE_NEWNS | CLONE_NEWUTS | (child->awaits_network ? 0 : CLONE_NEWNET);

	/* A process that was born into its only cgroup has no other to wait for. */
	if (child->cgroup >= 0 && rootfs->cgroup->layout == CGROUP_UNIFIED)
		flags |= CLONE_NEWCGROUP;
	flags &= child->new_namespaces;
	if (unshare((int)flags) < 0)
		return fail(err, -errno, "make the container's namespaces");
	rootfs->in_cgroup_namespace = flags & CLONE_NEWCGROUP;
	child->new_namespaces &= ~(flags & CLONE_NEWCGROUP);
	return 0;
}

/* After a `result` that says that the namespace is foreign. */
static int or_ask_parent(struct child *child, int result, int index, struct error *err)
{
	if ((result != -EPERM && result != -EACCES) ||
	    !child->plan->filesystem.needs_user_namespace)
		return result;
	return child_enter_cgroup(child, err)
		       ?: channel_ask(child->channel, MESSAGE_CONFIGURE, index, err);
}

static int set_sysctls(struct child *child, struct error *err)
{
	const struct oci_linux *os = &child->plan->config->os;

	for_each(sysctl, os->sysctl) {
		int result = procfs_set_sysctl(child->proc, sysctl->key, sysctl->value, err);
		if (or_ask_parent(child, result, (int)(sysctl - os->sysctl.items), err) < 0)
			return err->code;
	}
	return 0;
}

static int configure_namespaces(struct child *child, struct error *err)
{
	const struct oci_config *config = child->plan->config;

	/* Only now, with the container's ids: its maker owns /dev/mqueue. */
	if (child->new_namespaces & CLONE_NEWIPC && unshare(CLONE_NEWIPC) < 0)
		return fail(err, -errno, "make the container's IPC namespace");
	if (child->new_namespaces & CLONE_NEWNET && !child->awaits_network &&
	    network_set_up(child->proc, child_network_setup(child), err) < 0)
		return err->code;
	return or_ask_parent(child, namespace_set_names(config, err), FOREIGN_NAMES, err);
}

static int run_create_hooks(struct child *child, int root, struct error *err)
{
	const struct oci_config *config = child->plan->config;
	const struct launch_callbacks *callbacks = &child->launch->callbacks;
	bool parent_has_work = config->hooks.of[HOOK_PRESTART].count ||
			       config->hooks.of[HOOK_CREATE_RUNTIME].count ||
			       config->os.net_devices.count;

	if (parent_has_work && channel_ask(child->channel, MESSAGE_MOUNTED, 0, err) < 0)
		return err->code;
	if (config->hooks.of[HOOK_CREATE_CONTAINER].count == 0)
		return 0;
	if (fchdir(root) < 0)
		return fail(err, -errno, "enter the root file system");
	const struct hook_call call = {HOOK_CREATE_CONTAINER,
				       callbacks->state(callbacks->context, getpid(), false)};
	umask(0022);
	int result = hooks_run(&config->hooks, &call, err);
	umask(0);
	return result;
}

int child_set_up_init(struct child *child, struct error *err)
{
	const struct plan *plan = child->plan;
	struct rootfs rootfs = {
		.arena = child->arena,
		.plan = &plan->filesystem,
		.cgroup = child->launch->cgroup,
		.services = {child, enter_network, enter_cgroup, ask_for_source},
		.in_user_namespace = child->in_user_namespace || plan->rootless,
	};

	if (make_namespaces(child, &rootfs, err) < 0 || rootfs_open(&rootfs, err) < 0 ||
	    show_whole_proc(child, err) < 0 || take_namespace_ids(child, err) < 0 ||
	    configure_namespaces(child, err) < 0 || rootfs_populate(&rootfs, err) < 0 ||
	    child_enter_cgroup(child, err) < 0 || attributes_set_cpus(NULL, err) < 0)
		return err->code;
	/* A failure shows when the process changes into it. */
	int cwd =
		plan->process.oci ? make_in_root(rootfs.root, plan->process.oci->cwd, S_IFDIR) : -1;
	close_fd(&cwd);
	if (run_create_hooks(child, rootfs.root, err) < 0)
		return err->code;
	/* After the hooks, which may add the interface that a sysctl names. */
	if (set_sysctls(child, err) < 0 || child_take_streams(child, rootfs.root, err) < 0 ||
	    rootfs_restrict(&rootfs, &plan->config->os, err) < 0)
		return err->code;
	return plan->tier->start(child, &rootfs, err);
}

int child_set_up_exec(struct child *child, struct error *err)
{
	const struct process_plan *process = &child->plan->process;
	bool stays_pinned = CPU_COUNT(&process->initial_cpus) && !CPU_COUNT(&process->final_cpus);
	const struct tier *tier = child->plan->tier;
	int root = open_at(AT_FDCWD, *tier->root ? tier->root : "/", O_PATH | O_DIRECTORY);

	if (root < 0)
		return fail(err, root, "open the container's root");
	if (child_enter_cgroup(child, err) < 0 ||
	    (!stays_pinned && attributes_set_cpus(&process->final_cpus, err) < 0) ||
	    take_namespace_ids(child, err) < 0 || child_take_streams(child, root, err) < 0)
		return err->code;
	return tier->enter(child, err);
}
