/* How the child begins and ends, and what an init and an `exec` both do on the way. */
#include "runtime/launch/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/process.h"
#include "runtime/linux/attributes.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/self_exe.h"
#include "runtime/linux/streams.h"
#include "runtime/plan/tier.h"

#define SET_UP_FAILED 255

int child_conceal(struct child *child, struct error *err)
{
	/* An ordinary user could not enter a process that is not dumpable. A new one is alone. */
	bool alone =
		child->plan->rootless && !child->target && child->new_namespaces & CLONE_NEWPID;

	if (prctl(PR_SET_DUMPABLE, alone) < 0)
		return fail(err, -errno, "keep the container from tracing the runtime");
	return 0;
}

struct network_setup child_network_setup(const struct child *child)
{
	return (struct network_setup){child->plan->loopback_only, child->plan->profile->hardened};
}

int child_enter_network(struct child *child, struct error *err)
{
	auto_fd_list struct fd_list made = {};
	struct message message;

	if (!child->awaits_network)
		return 0;
	child->awaits_network = false;
	if (channel_expect(child->channel, MESSAGE_ENTER_NETWORK, &message, &made, err) < 0)
		return err->code;
	if ((made.count ? setns(made.fds[0], CLONE_NEWNET) : unshare(CLONE_NEWNET)) < 0)
		return fail(err, -errno, "enter a new network namespace");
	return made.count ? 0 : network_set_up(child->proc, child_network_setup(child), err);
}

static int receive_greeting(struct child *child, struct fd_list *tasks, struct error *err)
{
	struct message message;

	child->greeted = true;
	return channel_expect(child->channel, MESSAGE_ENTER_CGROUP, &message, tasks, err);
}

int child_enter_cgroup(struct child *child, struct error *err)
{
	auto_fd_list struct fd_list tasks = {};

	if (child->greeted)
		return 0;
	if (child_enter_network(child, err) < 0 || receive_greeting(child, &tasks, err) < 0 ||
	    cgroup_enter(&tasks, err) < 0)
		return err->code;
	if (child->new_namespaces & CLONE_NEWCGROUP && unshare(CLONE_NEWCGROUP) < 0)
		return fail(err, -errno, "make a cgroup namespace");
	return namespaces_join(&child->joined, CLONE_NEWCGROUP | CLONE_NEWUSER, err);
}

int child_hand_over(struct child *child, enum message_type type, int fd, struct error *err)
{
	struct message reply;

	return channel_send(child->channel, type, fd, &(struct fd_list){{fd}, 1}, err)
		       ?: channel_read(child->channel, &reply, err);
}

static int make_room_for_door(int *fd)
{
	int moved = *fd < 0 ? -1 : fcntl(*fd, F_DUPFD_CLOEXEC, DOOR_KNOCKING_FD + 1);

	if (*fd >= 0 && moved < 0)
		return -errno;
	close_fd(fd);
	*fd = moved;
	return 0;
}

/* With all else closed or moved away, a new pair gets the door's numbers. */
static int make_door(struct child *child, struct error *err)
{
	int result = make_room_for_door(&child->channel)
			     ?: make_room_for_door(&child->gate.go)
			     ?: make_room_for_door(&child->gate.report);
	int ends[2];

	for_each_in_array(fd, child->tier_fds)
		result = result ?: make_room_for_door(fd);
	if (result < 0)
		return fail(err, result, "make room for the container's door");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		return fail(err, -errno, "make the container's door");
	if (ends[0] != DOOR_SERVING_FD || ends[1] != DOOR_KNOCKING_FD)
		return fail(err, -EBADF, "make the container's door");
	return child_hand_over(child, MESSAGE_DOOR, DOOR_KNOCKING_FD, err);
}

int child_settle_descriptors(struct child *child, struct error *err)
{
	const struct launch_io *io = child->launch->io;
	int keep[3 + TIER_FDS] = {child->channel, child->gate.go, child->gate.report};

	memcpy(keep + 3, child->tier_fds, sizeof(child->tier_fds));
	int result = process_close_others(3 + io->kept_fds, keep, COUNT_OF(keep));
	if (result < 0)
		return fail(err, result, "close the runtime's descriptors");
	return io->door ? make_door(child, err) : 0;
}

static int take_terminal(struct child *child, int root, struct error *err)
{
	const struct oci_process *process = child->plan->process.oci;
	const struct launch_io *io = child->launch->io;
	struct terminal terminal;

	if (terminal_open(root, process->user.uid, &terminal, err) < 0)
		return err->code;
	auto_close int master = terminal.master, peer = terminal.peer;
	if (terminal_configure(&terminal, process->console_size ?: &io->terminal_size,
			       io->plain_newlines, err) < 0 ||
	    (!child->target && terminal_mount_console(root, &terminal, err) < 0) ||
	    child_hand_over(child, MESSAGE_TERMINAL, master, err) < 0)
		return err->code;
	return terminal_take(&terminal, err);
}

int child_take_streams(struct child *child, int root, struct error *err)
{
	const struct oci_process *process = child->plan->process.oci;

	/* Without the caller's controlling terminal, TIOCSTI cannot type into it. */
	if (setsid() < 0)
		return fail(err, -errno, "start a session");
	if (process && process->terminal)
		return take_terminal(child, root, err);
	int result = process_set_streams(child->launch->io->streams);
	if (result < 0)
		return fail(err, result, "take the standard streams");
	return streams_replace_null(root, err);
}

/* Only a namespace with runcage's mark is kept; the process leaves any other for a new one. */
static void choose_network(struct child *child)
{
	int *offered = &child->joined.of[NAMESPACE_NETWORK];

	if (setns(*offered, CLONE_NEWNET) < 0 || !network_is_marked())
		child->new_namespaces |= CLONE_NEWNET;
	close_fd(offered);
}

static int enter_for_init(struct child *child, struct error *err)
{
	bool choosing = child->plan->loopback_only && child->joined.of[NAMESPACE_NETWORK] >= 0;

	if (choosing && !child->plan->rootless) {
		choose_network(child);
		choosing = false;
	}
	if (namespaces_join(&child->joined,
			    ~(uint64_t)(CLONE_NEWCGROUP | (choosing ? CLONE_NEWNET : 0)), err) < 0)
		return err->code;
	if (choosing)
		choose_network(child);
	if (child->new_namespaces & CLONE_NEWUSER && !child->is_born_in_user_namespace) {
		uid_t owner = child->launch->namespace_owner;
		if (owner && credentials_act_as(owner, err) < 0)
			return err->code;
		if (unshare(CLONE_NEWUSER) < 0)
			return fail(err, -errno, "make a user namespace");
		if (channel_ask(child->channel, MESSAGE_MAP_IDS, 0, err) < 0)
			return err->code;
	}
	if (!(child->new_namespaces & CLONE_NEWTIME))
		return 0;
	/* Joining a user namespace may have made /proc/self the host root's. */
	prctl(PR_SET_DUMPABLE, 1);
	return namespace_make_time(child->proc, child->plan->config, err);
}

static int enter_for_exec(struct child *child, struct error *err)
{
	const cpu_set_t *initial_cpus = &child->plan->process.initial_cpus;
	uint64_t flags = child->target_namespaces & ~(uint64_t)CLONE_NEWCGROUP;

	if ((CPU_COUNT(initial_cpus) && attributes_set_cpus(initial_cpus, err) < 0) ||
	    child_conceal(child, err) < 0)
		return err->code;
	if (flags && setns(child->target->pidfd, (int)flags) < 0)
		return fail(err, -errno, "join the container's namespaces");
	if (child->target_root >= 0 && (fchdir(child->target_root) < 0 || chroot(".") < 0))
		return fail(err, -errno, "enter the container's root");
	return 0;
}

/*
 * An init with a door executes runcage's own program before any other process is there. With ids
 * of its own, nothing inside could write to the binary anyway.
 */
static bool can_keep_binary(const struct child *child)
{
	if (child->launch->has_sealed_binary)
		return true;
	return child->is_born_in_user_namespace && child->launch->io->door &&
	       !child->plan->tier->has_own_kernel &&
	       child->plan->config->hooks.of[HOOK_START_CONTAINER].count == 0;
}

static int begin(struct child *child, struct error *err)
{
	umask(0);
	child->new_namespaces = child->plan->new_namespaces;
	if (attributes_set_oom_score(child->proc, child->plan->process.oci, err) < 0 ||
	    (child->target ? enter_for_exec(child, err) : enter_for_init(child, err)) < 0 ||
	    child_conceal(child, err) < 0 || (!can_keep_binary(child) && self_exe_disown(err) < 0))
		return err->code;
	return child->is_born_in_user_namespace
		       ? channel_read(child->channel, &(struct message){}, err)
		       : 0;
}

static pid_t clone_process(struct child *child, struct error *err)
{
	int pidfd;
	pid_t pid = process_clone(CLONE_PARENT | (child->new_namespaces & CLONE_NEWPID),
				  child->cgroup, &pidfd);

	if (pid == -EAGAIN)
		return fail(err, pid, "start a process (is the container at its limit of tasks?)");
	return pid < 0 ? fail(err, pid, "start a process in the container") : pid;
}

void child_run(struct child *child, bool staged)
{
	struct error err = {};

	if (child->plan->profile->unenforced)
		prctl(PR_SET_NAME, SET_UP_NAME);
	int result = begin(child, &err);

	if (staged) {
		pid_t pid = result < 0 ? result : clone_process(child, &err);
		if (pid < 0)
			channel_send_failure(child->channel, &err);
		if (pid != 0)
			_exit(pid < 0 ||
			      channel_send(child->channel, MESSAGE_CLONED, pid, NULL, &err) < 0);
	}
	if (result == 0 && child->target)
		child_set_up_exec(child, &err);
	else if (result == 0)
		child_set_up_init(child, &err);

	/* The parent has to hear from the first stage before it hears from us. */
	if (!child->greeted)
		receive_greeting(child, &(struct fd_list){}, &(struct error){});
	channel_write_failure(child->channel >= 0 ? child->channel : child->gate.report, &err);
	_exit(SET_UP_FAILED);
}
