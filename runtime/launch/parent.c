#include "runtime/launch/parent.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/foreign.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/network.h"

/* The channel does not end with the stage once that has cloned a process, which waits for us. */
static int hear_first_stage(int channel, int pidfd, struct message *message, struct error *err)
{
	struct pollfd watched[] = {{pidfd, POLLIN}, {channel, POLLIN}};
	auto_fd_list struct fd_list none = {};

	if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) < 0)
		return fail(err, -errno, "wait for the container's process");
	if (!watched[1].revents)
		return fail_saying(err, -EPIPE, "the container's process ended during its set-up");
	return channel_receive(channel, message, &none, err);
}

static int serve_first_stage(struct parent *parent, pid_t stage, int pidfd, struct error *err)
{
	const struct oci_linux *os = &parent->launch->plan->config->os;
	struct message message;

	if (hear_first_stage(parent->channel, pidfd, &message, err) < 0)
		return err->code;
	if (message.type == MESSAGE_MAP_IDS &&
	    (id_maps_write(stage, &os->uid_mappings, &os->gid_mappings, err) < 0 ||
	     channel_send(parent->channel, MESSAGE_GO_ON, 0, NULL, err) < 0 ||
	     hear_first_stage(parent->channel, pidfd, &message, err) < 0))
		return err->code;
	if (message.type != MESSAGE_CLONED || message.value <= 0)
		return fail(err, -EBADMSG, "learn the container's pid");

	/* It is our child, so its pid stays its own until we reap it. */
	parent->process->pid = message.value;
	parent->process->pidfd = process_open_pid(message.value);
	if (parent->process->pidfd < 0)
		return fail(err, parent->process->pidfd, "open the container's process");
	return 0;
}

/*
 * A first stage that has only to take the owner's id needs no copy of the memory. Until it exits
 * it runs on our stack, so no signal handler may.
 */
static pid_t clone_as_owner(struct parent *parent, struct child *child)
{
	int dumpable = prctl(PR_GET_DUMPABLE);
	volatile pid_t pid = -ECHILD;
	sigset_t all, usual;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &usual);
	// NOLINTBEGIN(*.vfork,*.Vfork)
	pid_t stage = or_errno(vfork());
	if (stage == 0) {
		pid_t cloned =
			credentials_act_as(parent->launch->namespace_owner, &(struct error){})
				?: process_clone(CLONE_PARENT | CLONE_NEWUSER | CLONE_NEWPID,
						 child->cgroup, &(int){-1});
		if (cloned == 0) {
			sigprocmask(SIG_SETMASK, &usual, NULL);
			close_fd(&parent->channel);
			child_run(child, false);
		}
		pid = cloned;
		_exit(0);
	}
	// NOLINTEND(*.vfork,*.Vfork)
	if (stage > 0)
		waitpid(stage, NULL, 0);
	/* It belongs to the memory, and a change of ids resets it. */
	prctl(PR_SET_DUMPABLE, dumpable);
	sigprocmask(SIG_SETMASK, &usual, NULL);
	return stage < 0 ? stage : pid;
}

static int spawn_with_owner(struct parent *parent, struct child *child, struct error *err)
{
	const struct oci_linux *os = &child->plan->config->os;
	pid_t pid = clone_as_owner(parent, child);

	close_fd(&child->channel);
	if (pid < 0)
		return fail(err, pid, "start the container's process in a user namespace");
	parent->process->pid = pid;
	parent->process->pidfd = process_open_pid(pid);
	if (parent->process->pidfd < 0)
		return fail(err, parent->process->pidfd, "open the container's process");
	return id_maps_write(pid, &os->uid_mappings, &os->gid_mappings, err)
		       ?: channel_send(parent->channel, MESSAGE_GO_ON, 0, NULL, err);
}

int parent_spawn(struct parent *parent, struct child *child, bool staged, struct error *err)
{
	uint64_t flags = staged ? 0 : child->plan->new_namespaces & CLONE_NEWPID;
	auto_close int pidfd = -1;
	int ends[2];

	if (channel_open(ends, err) < 0)
		return err->code;
	/* A hook may never end, and a container can stop a process that enters it. */
	parent->may_stall =
		child->target || child->plan->config->hooks.of[HOOK_CREATE_CONTAINER].count > 0;
	parent->channel = ends[0];
	child->channel = ends[1];
	if (child->is_born_in_user_namespace)
		return spawn_with_owner(parent, child, err);
	pid_t pid = process_clone(flags, staged ? -1 : child->cgroup, &pidfd);
	if (pid == 0) {
		close_fd(&parent->channel);
		child_run(child, staged);
	}
	close_fd(&child->channel);
	if (pid < 0)
		return fail(err, pid, "start the container's process");
	if (!staged) {
		parent->process->pid = pid;
		parent->process->pidfd = take_fd(&pidfd);
		return 0;
	}

	int result = serve_first_stage(parent, pid, pidfd, err);
	if (result < 0)
		process_signal(pidfd, SIGKILL);
	process_reap(pidfd);
	return result;
}

static int send_source(struct parent *parent, int index, struct error *err)
{
	const struct filesystem_plan *plan = &parent->launch->plan->filesystem;
	struct error failure;

	const struct mount_step *step = index >= 0 && (size_t)index < plan->mounts.count
						? &plan->mounts.items[index]
						: NULL;
	if (!step ||
	    (step->kind != MOUNT_BIND && foreign_namespace_of(step->type) == NAMESPACE_TYPES))
		return fail(err, -EBADMSG, "open a mount's source for the container");
	auto_close int tree = step->kind == MOUNT_BIND
				      ? mount_open_in_series(plan, step, parent->process->pid,
							     &parent->id_map, &failure)
				      : foreign_mount(parent->process->pidfd, step, &failure);
	if (tree >= 0)
		return channel_send(parent->channel, MESSAGE_GO_ON, 0, &(struct fd_list){{tree}, 1},
				    err);
	/* It comes back with the name of the mount. */
	channel_send_failure(parent->channel, &failure);
	return 0;
}

static int after_mounts(struct parent *parent, struct error *err)
{
	const struct launch_callbacks *callbacks = &parent->launch->callbacks;
	const struct oci_config *config = parent->launch->plan->config;

	if (network_move_devices(config, parent->process->pid, false, err) < 0)
		return err->code;
	return callbacks->before_pivot ? callbacks->before_pivot(callbacks->context, err) : 0;
}

/* Returns 1 to have the process send it, where we may not take it. */
static int take_listener(struct parent *parent, int number, struct fd_list *fds, struct error *err)
{
	const struct launch_callbacks *callbacks = &parent->launch->callbacks;
	auto_close int listener = fds->count ? take_fd(&fds->fds[0])
					     : process_take_fd(parent->process->pidfd, number);

	if (listener == -EPERM)
		return 1;
	if (listener < 0 || !callbacks->listener)
		return fail(err, listener, "take the seccomp listener");
	return callbacks->listener(callbacks->context, parent->process->pid, listener, err);
}

static int answer(struct parent *parent, const struct message *message, struct fd_list *fds,
		  struct error *err)
{
	const struct launch_callbacks *callbacks = &parent->launch->callbacks;
	int result = 0;

	if (message->type == MESSAGE_OPEN_SOURCE)
		return send_source(parent, message->value, err);
	if (message->type == MESSAGE_MOUNTED)
		result = after_mounts(parent, err);
	else if (message->type == MESSAGE_CONFIGURE &&
		 parent->launch->plan->filesystem.needs_user_namespace)
		result = foreign_configure(parent->process->pidfd, parent->launch->plan->config,
					   message->value, err);
	else if (message->type == MESSAGE_LISTENER)
		result = take_listener(parent, message->value, fds, err);
	else if (message->type == MESSAGE_TERMINAL && fds->count == 1 &&
		 parent->process->terminal < 0)
		parent->process->terminal = take_fd(&fds->fds[0]);
	else if (message->type == MESSAGE_DENIALS && fds->count == 1 &&
		 parent->process->denials < 0)
		parent->process->denials = take_fd(&fds->fds[0]);
	else if (message->type == MESSAGE_DOOR && fds->count == 1 && parent->process->door < 0)
		parent->process->door = take_fd(&fds->fds[0]);
	else if (message->type == MESSAGE_CHMOD_HELPER && fds->count == 1 &&
		 callbacks->chmod_listener)
		result = callbacks->chmod_listener(callbacks->context, parent->process->pid,
						   fds->fds[0], err);
	else
		return fail(err, -EBADMSG, "answer message %d of the start", message->type);
	return result < 0 ? result
			  : channel_send(parent->channel, MESSAGE_GO_ON, result, NULL, err);
}

static int wait_for_message(const struct parent *parent, struct error *err)
{
	if (parent->may_stall && process_wait_interruptibly(parent->channel, -1) == -ECANCELED)
		return fail_saying(err, -ECANCELED, "set up the process: interrupted");
	return 0;
}

int parent_serve(struct parent *parent, struct error *err)
{
	for (;;) {
		auto_fd_list struct fd_list fds = {};
		struct message message;

		if (wait_for_message(parent, err) < 0 ||
		    channel_receive(parent->channel, &message, &fds, err) < 0)
			return err->code;
		if (message.type == MESSAGE_READY)
			return 0;
		if (answer(parent, &message, &fds, err) < 0)
			return err->code;
	}
}

int parent_await_exec(struct parent *parent, struct error *err)
{
	struct message message;
	int result = wait_for_message(parent, err) ?: channel_read(parent->channel, &message, err);

	return result == -EPIPE ? 0 : result;
}

int parent_abandon(struct parent *parent, struct error *err)
{
	struct launched_process *process = parent->process;

	if (process->pidfd < 0)
		return err->code;
	/* The signal cannot change the status of a process that is already exiting. */
	process_signal(process->pidfd, SIGKILL);
	int status = process_reap(process->pidfd);
	launched_process_close(process);

	if (err->code != -EPIPE)
		return err->code;
	if (status == 128 + SIGKILL && cgroup_oom_kills(parent->launch->cgroup) > 0)
		return fail_saying(err, -ENOMEM,
				   "the memory limit is too low for a process to start");
	if (status == 128 + SIGSYS)
		return refuse(err, "linux.seccomp: the filter killed the process before its exec");
	return fail_saying(err, -ECHILD, "the process ended during its set-up, with status %d",
			   status);
}
