/* The way to disk. The record's `asleep` is the one point of no return. */
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/stage.h"
#include "runtime/lifecycle/hibernation.h"
#include "runtime/lifecycle/image_store.h"
#include "runtime/lifecycle/keeper.h"
#include "runtime/lifecycle/revival.h"

#define END_WITHIN_MS 30000

struct hibernating {
	struct container *container;
	struct dump dump;
	struct criu_options options;
	struct surroundings kept;
	/* The container's folder, without its lock. */
	int folder;
};

/* What would come back different, where CRIU itself would not object. */
static int refuse_losses(const struct container *container, struct error *err)
{
	const struct oci_config *config = container->config;
	const struct profile *profile = container->profile;
	bool has_peers = profile->network != NETWORK_NONE || profile->allow_hosts.count > 0;

	if (!config_makes_namespace(config, NAMESPACE_PID))
		return refuse(err,
			      "it shares a PID namespace, where its pids could be taken meanwhile");
	if (config->os.seccomp && config->os.seccomp->listener_path)
		return refuse(err, "its seccomp listener would be lost");
	if (config_namespace(config, NAMESPACE_USER) &&
	    config_namespace(config, NAMESPACE_NETWORK) &&
	    (has_peers || !config_makes_namespace(config, NAMESPACE_NETWORK)))
		return refuse(err, "CRIU cannot bring a user namespace back to its network");
	return 0;
}

/* systemd removes a scope that has no process. */
static void occupy_scope(const struct container *container)
{
	const struct cgroup *cgroup = &container->record.cgroup;

	for_each(directory, cgroup->directories)
		if (cgroup->unit)
			write_value_at(
				AT_FDCWD,
				arena_printf(container->arena, "%s/cgroup.procs", directory->path),
				"0");
}

static int commit(void *context, struct error *err)
{
	struct hibernating *hibernating = context;
	struct container *container = hibernating->container;
	struct hibernation *hibernation = &container->record.hibernation;
	int result = process_identify(getpid(), &hibernation->holder);

	if (result < 0)
		return fail(err, result, "identify the keeper");
	hibernation->asleep = true;
	hibernation->parent = (struct process_identity){};
	hibernation->namespaces = (int_list){hibernating->kept.namespaces, NAMESPACE_TYPES};
	hibernation->handed =
		(int_list){hibernating->kept.handed.items, hibernating->kept.handed.count};
	if (hibernation_commit(container, err) < 0) {
		hibernation->asleep = false;
		return err->code;
	}
	occupy_scope(container);
	return 0;
}

/* A detached mount can be attached only once, and a resume may take several tries. */
static void hold_terminal(struct hibernating *hibernating)
{
	auto_stage struct stage stage = {};
	struct error err;

	stage_add(hibernating->container->arena, &stage, take_fd(&hibernating->kept.pts));
	if (stage_enter(hibernating->container->arena, &stage, &err) < 0)
		warning("the container's terminal is lost: %s", err.message);
}

static int dump_and_hold(void *context, fd_array *kept, struct error *err)
{
	struct hibernating *hibernating = context;
	struct container *container = hibernating->container;
	int result = dump_container(&hibernating->dump, err);

	if (!container->record.hibernation.asleep) {
		remove_tree_at(AT_FDCWD, hibernating->options.image_path);
		return result;
	}
	/* The image is whole, even if CRIU has failed to end the processes. */
	if (hibernation_clear_cgroup(container, err) < 0)
		warning("%s", err->message);
	if (hibernating->kept.pts >= 0)
		hold_terminal(hibernating);
	*kept = hibernating->kept.handed;
	for_each_in_array(fd, hibernating->kept.namespaces)
		*array_push(container->arena, kept) = *fd;
	hibernating->folder = open_at(container->dir, ".", O_RDONLY | O_DIRECTORY);
	*array_push(container->arena, kept) = hibernating->folder;
	return 0;
}

/* It ends with the record, since `delete` cannot find it in one that is damaged. */
static void hold(void *context)
{
	int folder = ((const struct hibernating *)context)->folder;
	sigset_t change;

	sigemptyset(&change);
	sigaddset(&change, SIGIO);
	fcntl(folder, F_NOTIFY, DN_DELETE | DN_MULTISHOT);
	while (!record_is_missing(folder))
		sigwaitinfo(&change, NULL);
}

int hibernation_enter(struct container *container, const char *criu, struct error *err)
{
	struct arena *arena = container->arena;
	struct hibernation *hibernation = &container->record.hibernation;
	struct hibernating hibernating = {container, .kept = NO_SURROUNDINGS};

	/* A resume that was killed may have left the last holder. */
	if (container_describe_dump(container, &hibernating.dump, err) < 0 ||
	    refuse_losses(container, err) < 0 || hibernation_release(hibernation, err) < 0 ||
	    criu_locate(arena, criu ?: hibernation->criu, &hibernation->criu, err) < 0 ||
	    image_store_locate(container, &hibernation->image, err) < 0 ||
	    container_write_record(container, err) < 0)
		return err->code;
	hibernating.options = (struct criu_options){
		.program = hibernation->criu,
		.image_path = hibernation->image,
		.work_path = arena_printf(arena, "%s/%s", container->root, container->id),
		.file_locks = true,
	};
	hibernating.dump.options = &hibernating.options;
	hibernating.dump.kept = &hibernating.kept;
	hibernating.dump.commit = commit;
	hibernating.dump.context = &hibernating;

	int result = keeper_run(&(struct keeper){arena, &hibernating, dump_and_hold, hold}, err);
	result = hibernation_reread(container, result, err);
	/* The keeper was killed between the record and the end of the processes. */
	if (result < 0 && hibernation->asleep)
		hibernation_clear_cgroup(container, &(struct error){});
	return result;
}

int hibernation_reread(struct container *container, int result, struct error *err)
{
	struct record record = {};
	struct error later;

	if (record_read(container->arena, container->dir, &record, result < 0 ? &later : err) < 0)
		return err->code;
	container->record = record;
	return result;
}

static int kill_and_wait(int pidfd, struct error *err)
{
	int result = process_signal(pidfd, SIGKILL);

	if (result == 0 || result == -ESRCH)
		result = wait_readable(pidfd, clock_now_ms() + END_WITHIN_MS);
	return result < 0 ? fail(err, result, "end a process of the container") : 0;
}

static int end_holder(const struct hibernation *hibernation, struct error *err)
{
	auto_close int holder = process_open(&hibernation->holder);

	return holder < 0 ? 0 : kill_and_wait(holder, err);
}

int hibernation_release(const struct hibernation *hibernation, struct error *err)
{
	if (end_holder(hibernation, err) < 0)
		return err->code;
	int result = hibernation->image ? remove_tree_at(AT_FDCWD, hibernation->image) : 0;
	return result < 0 ? fail(err, result, "remove %s", hibernation->image) : 0;
}

int hibernation_clear_cgroup(const struct container *container, struct error *err)
{
	const struct cgroup *cgroup = &container->record.cgroup;
	auto_surroundings struct surroundings doomed = NO_SURROUNDINGS;
	pid_list processes = {};
	int result = cgroup_processes(container->arena, cgroup, &processes, err);

	/* All get the signal before the thaw, so that none runs on from where the image has it. */
	for_each(pid, processes) {
		int pidfd = *pid == container->record.hibernation.holder.pid
				    ? -1
				    : process_open_pid(*pid);
		if (pidfd >= 0)
			process_signal(*array_push(container->arena, &doomed.handed) = pidfd,
				       SIGKILL);
	}
	if (result == 0 && cgroup_is_frozen(cgroup))
		result = cgroup_freeze(cgroup, false, err);
	for_each(pidfd, doomed.handed)
		result = result ?: kill_and_wait(*pidfd, err);
	return result;
}

/* The mark is made before the record is read, and a keeper looks for it after it has written one.
 */
int hibernation_kill(struct container *container, struct error *err)
{
	const struct hibernation *hibernation = &container->record.hibernation;
	auto_close int mark = open_at(container->dir, KILLED_MARK, O_WRONLY | O_CREAT);

	if (mark < 0)
		return mark == -ENOENT
			       ? 0
			       : fail(err, mark, "mark container %s as killed", container->id);
	if (hibernation_reread(container, 0, err) < 0 ||
	    cgroup_signal(&container->record.cgroup, SIGKILL, err) < 0 ||
	    end_holder(hibernation, err) < 0)
		return err->code == -ENOENT ? 0 : err->code;
	remove_tree_at(AT_FDCWD, hibernation->image);
	return 0;
}

int hibernation_commit(struct container *container, struct error *err)
{
	if (container_write_record(container, err) < 0)
		return err->code;
	if (faccessat(container->dir, KILLED_MARK, F_OK, 0) == 0)
		return fail_saying(err, -ESRCH, "it has been killed");
	return 0;
}

int hibernation_discard(const struct container *container, struct error *err)
{
	const struct hibernation *hibernation = &container->record.hibernation;
	auto_close int parent = hibernation->image ? process_open(&hibernation->parent) : -1;

	if (!hibernation->image)
		return 0;
	/* It ends by itself, once it has written down how the init ended. */
	if (parent >= 0)
		wait_readable(parent, clock_now_ms() + END_WITHIN_MS);
	return hibernation_release(hibernation, err);
}
