#include "runtime/launch/launch.h"

#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/single_threaded.h>

#include "base/file.h"
#include "base/process.h"
#include "runtime/launch/parent.h"
#include "runtime/linux/attributes.h"
#include "runtime/linux/procfs.h"
#include "runtime/linux/streams.h"
#include "runtime/plan/tier.h"

static int64_t host_uid(const struct plan *plan)
{
	const struct oci_process *process = plan->process.oci;

	return process ? plan_host_id(&plan->config->os.uid_mappings, process->user.uid) : -1;
}

/* Does what the process cannot do for itself, and lets it into its cgroup. */
static int greet(struct parent *parent, const struct child *child, const struct fd_list *tasks,
		 struct error *err)
{
	const struct launch *launch = parent->launch;
	const struct launch_callbacks *callbacks = &launch->callbacks;
	const struct process_plan *process = &launch->plan->process;
	pid_t pid = parent->process->pid;

	if (process->oci && !process->oci->terminal && host_uid(launch->plan) >= 0)
		streams_give_pipes(launch->io->streams, host_uid(launch->plan));
	if ((child->in_user_namespace && attributes_lift_rlimits(pid, process, err) < 0) ||
	    channel_send(parent->channel, MESSAGE_ENTER_CGROUP, 0, tasks, err) < 0)
		return err->code;
	return callbacks->cloned ? callbacks->cloned(callbacks->context, pid, err) : 0;
}

/* The specification hands a container its v2 cgroup if it has a namespace and a writable mount. */
static uid_t cgroup_owner(const struct plan *plan)
{
	for_each(step, plan->filesystem.mounts)
		if (step->kind == MOUNT_CGROUP && !(step->attributes.set & MOUNT_ATTR_RDONLY) &&
		    plan->new_namespaces & CLONE_NEWCGROUP &&
		    text_is(step->destination, "/sys/fs/cgroup"))
			return (uid_t)host_uid(plan);
	return (uid_t)-1;
}

/* A capability does not count in a network that was made outside the user namespace. */
static bool wants_low_ports(const struct plan *plan)
{
	return plan->profile->hardened ||
	       (plan->filesystem.needs_user_namespace &&
		plan->process.capabilities.bounding >> CAP_NET_BIND_SERVICE & 1);
}

struct cgroup_setup launch_cgroup_setup(const struct plan *plan, pid_t pid)
{
	return (struct cgroup_setup){
		.resources = &plan->resources,
		.annotations = &plan->config->annotations,
		.pid = pid,
		.allow_low_ports = wants_low_ports(plan) && !plan->loopback_only &&
				   !(plan->new_namespaces & CLONE_NEWNET),
		.owner = cgroup_owner(plan),
	};
}

static bool joins_any(const struct child *child)
{
	for_each_in_array(fd, child->joined.of)
		if (*fd >= 0)
			return true;
	return false;
}

static bool needs_first_stage(const struct child *child)
{
	return joins_any(child) || child->plan->new_namespaces & (CLONE_NEWUSER | CLONE_NEWTIME);
}

/* Where nothing has to be done outside first. Only root can lower an OOM score. */
static bool can_be_born_in_user_namespace(const struct child *child)
{
	const struct oci_process *process = child->plan->process.oci;
	const uint64_t both = CLONE_NEWUSER | CLONE_NEWPID;

	return child->launch->namespace_owner && __libc_single_threaded && !joins_any(child) &&
	       (child->plan->new_namespaces & (both | CLONE_NEWTIME)) == both && process &&
	       !process->oom_score_adj.set;
}

/*
 * It is the slowest of the namespaces to make. The parent has the time unless it is busy with v1
 * cgroups or with systemd, and cannot make one that belongs to the container's user namespace.
 */
static bool parent_makes_network(const struct child *child)
{
	const struct cgroup *cgroup = child->launch->cgroup;

	return child->plan->new_namespaces & CLONE_NEWNET && !child->in_user_namespace &&
	       cgroup->layout == CGROUP_UNIFIED && !cgroup->unit;
}

/* It makes none where it could not come back to its own, as in a container without privileges. */
static int send_network(struct parent *parent, const struct child *child, struct error *err)
{
	auto_close int made = network_make_namespace(child_network_setup(child), &(struct error){});

	return channel_send(parent->channel, MESSAGE_ENTER_NETWORK, 0,
			    &(struct fd_list){{made}, made >= 0}, err);
}

static int start_init(struct parent *parent, struct child *child, string_list *unenforced,
		      struct error *err)
{
	const struct launch *launch = parent->launch;
	auto_fd_list struct fd_list tasks = {};

	if (namespaces_open(child->plan->config, &child->joined, err) < 0 ||
	    gate_make(child->state_dir, &child->gate, err) < 0 ||
	    cgroup_create_for_clone(launch->cgroup, &child->cgroup, err) < 0)
		return err->code;
	child->in_user_namespace = child->plan->new_namespaces & CLONE_NEWUSER ||
				   child->joined.of[NAMESPACE_USER] >= 0;
	if ((launch->namespace_owner || child->plan->filesystem.needs_user_namespace) &&
	    (child->whole_proc = procfs_make_whole(err)) < 0)
		return err->code;
	child->is_born_in_user_namespace = can_be_born_in_user_namespace(child);
	child->awaits_network = parent_makes_network(child);
	if (parent_spawn(parent, child, needs_first_stage(child), err) < 0 ||
	    (child->awaits_network && send_network(parent, child, err) < 0))
		return err->code;

	const struct cgroup_setup setup = launch_cgroup_setup(launch->plan, parent->process->pid);
	if (cgroup_create(launch->arena, launch->cgroup, &setup, &tasks, unenforced, err) < 0 ||
	    greet(parent, child, &tasks, err) < 0 || parent_serve(parent, err) < 0 ||
	    gate_publish(child->state_dir, err) < 0)
		return err->code;
	return channel_send(parent->channel, MESSAGE_GO_ON, 0, NULL, err);
}

static int find_target(struct child *child, struct error *err)
{
	pid_t pid = child->target->pid;

	if (namespaces_differing(pid, &child->target_namespaces, err) < 0)
		return err->code;
	child->in_user_namespace = child->target_namespaces & CLONE_NEWUSER;
	/* Now, as the kernel may keep a process of the user namespace away from the init. */
	if (child->target_namespaces & CLONE_NEWCGROUP &&
	    (child->joined.of[NAMESPACE_CGROUP] = namespace_open(pid, NAMESPACE_CGROUP, err)) < 0)
		return err->code;
	/* It is joined last, as the cgroup namespace is the host's root's after a restore. */
	if (child->in_user_namespace && child->launch->namespace_owner) {
		child->target_namespaces &= ~(uint64_t)CLONE_NEWUSER;
		child->joined.of[NAMESPACE_USER] = namespace_open(pid, NAMESPACE_USER, err);
		if (child->joined.of[NAMESPACE_USER] < 0)
			return err->code;
	}
	/* The init of such a tier has another root than its mount namespace. */
	if (child->target_namespaces & CLONE_NEWNS && !child->plan->tier->has_own_kernel)
		return 0;
	child->target_root = open_at(child->proc, arena_printf(child->arena, "%d/root", pid),
				     O_PATH | O_DIRECTORY);
	return child->target_root < 0 ? fail(err, child->target_root, "find the container's root")
				      : 0;
}

static int start_beside_init(struct parent *parent, struct child *child, struct error *err)
{
	const struct launch_target *target = child->target;
	auto_fd_list struct fd_list tasks = {};

	if (find_target(child, err) < 0 ||
	    cgroup_open_for_exec(parent->launch->cgroup, target->subgroups, target->pid,
				 &child->cgroup, &tasks, err) < 0)
		return err->code;
	/* What was read by pid was the init's only if that still lives. */
	if (process_has_ended(target->pidfd))
		return fail_saying(err, -ESRCH, "cannot exec in a stopped container");
	if (parent_spawn(parent, child, true, err) < 0 || greet(parent, child, &tasks, err) < 0 ||
	    parent_serve(parent, err) < 0 ||
	    channel_send(parent->channel, MESSAGE_GO_ON, 0, NULL, err) < 0)
		return err->code;
	return parent_await_exec(parent, err);
}

/* `child` comes with its `state_dir` or its `target`. */
static int start(const struct launch *launch, struct child child, struct launched_process *process,
		 string_list *unenforced, struct error *err)
{
	struct parent parent = {launch, -1, process};

	*process = (struct launched_process)NO_PROCESS;
	child.launch = launch;
	child.plan = launch->plan;
	child.arena = launch->arena;
	child.cgroup = child.whole_proc = child.target_root = -1;
	child.gate = (struct gate){-1, -1};
	for_each_in_array(fd, child.joined.of)
		*fd = -1;
	for_each_in_array(fd, child.tier_fds)
		*fd = -1;
	child.proc = procfs_open(err);
	int result = child.proc < 0 ? child.proc : launch->plan->tier->build_filters(&child, err);
	if (result >= 0)
		result = child.target ? start_beside_init(&parent, &child, err)
				      : start_init(&parent, &child, unenforced, err);

	close_fd(&child.proc);
	close_fd(&child.whole_proc);
	for_each_in_array(fd, child.tier_fds)
		close_fd(fd);
	fd_list_close(&child.tier_files);
	close_fd(&child.cgroup);
	close_fd(&child.target_root);
	namespaces_close(&child.joined);
	gate_close(&child.gate);
	last_id_map_forget(&parent.id_map);
	close_fd(&parent.channel);
	return result < 0 ? parent_abandon(&parent, err) : 0;
}

int launch_init(const struct launch *launch, int state_dir, struct launched_process *init,
		string_list *unenforced, struct error *err)
{
	return start(launch, (struct child){.state_dir = state_dir}, init, unenforced, err);
}

int launch_exec(const struct launch *launch, const struct launch_target *target,
		struct launched_process *process, struct error *err)
{
	return start(launch, (struct child){.target = target}, process, NULL, err);
}
