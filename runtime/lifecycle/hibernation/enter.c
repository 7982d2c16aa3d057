/* The way to disk. The record's `asleep` is the one point of no return. */
#include <signal.h>

#include "base/file.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/own_kernel.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/seccomp/chmod_helper.h"

struct hibernating {
	struct container *container;
	struct dump dump;
	struct criu_options options;
	struct surroundings kept;
	/* The container's folder, without its lock. */
	int folder;
	bool outlasts_reboot;
};

/* What would come back different, where CRIU itself would not object. */
static int refuse_losses(const struct dump *dump, struct error *err)
{
	const struct plan *plan = dump->plan;
	const struct oci_config *config = plan->config;

	if (!config_makes_namespace(config, NAMESPACE_PID))
		return refuse(err,
			      "it shares a PID namespace, where its pids could be taken meanwhile");
	if (config->os.seccomp && config->os.seccomp->listener_path)
		return refuse(err, "its seccomp listener would be lost");
	if (chmod_helper_is_needed(plan))
		return refuse(
			err,
			"as root on a set-gid volume its chmod goes through a seccomp listener, which would be lost");
	return 0;
}

static int claim_room(void *context, uint64_t bytes, struct error *err)
{
	return image_store_claim(((struct hibernating *)context)->container, bytes, err);
}

static int commit(void *context, struct error *err)
{
	struct hibernating *hibernating = context;
	struct container *container = hibernating->container;
	struct hibernation *hibernation = &container->record.hibernation;
	int result = process_identify(getpid(), &hibernation->holder);

	if (result < 0)
		return fail(err, result, "identify the keeper");
	if (container_sync_root(container, err) < 0)
		return err->code;
	hibernation->asleep = true;
	hibernation->parent = (struct process_identity){};
	hibernation->namespaces = (int_list){hibernating->kept.namespaces, NAMESPACE_TYPES};
	hibernation->inherited =
		(int_list){hibernating->kept.inherited.items, hibernating->kept.inherited.count};
	hibernation->files =
		(int_list){hibernating->kept.files.items, hibernating->kept.files.count};
	hibernation->listeners =
		(int_list){hibernating->kept.listeners.items, hibernating->kept.listeners.count};
	hibernation->doubts = 0;
	if (hibernation_commit(container, err) < 0) {
		hibernation->asleep = false;
		return err->code;
	}
	/* systemd removes a scope that has no process. */
	for_each(directory, container->record.cgroup.directories)
		if (container->record.cgroup.unit)
			write_value_at(
				AT_FDCWD,
				arena_printf(container->arena, "%s/cgroup.procs", directory->path),
				"0");
	return 0;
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
	/* A detached mount can be attached only once, and a resume may take several tries. */
	if (hibernating->kept.pts >= 0) {
		auto_stage struct stage stage = {};
		stage_add(container->arena, &stage, take_fd(&hibernating->kept.pts));
		if (stage_enter(&stage, err) < 0)
			warning("the container's terminal is lost: %s", err->message);
	}
	*kept = hibernating->kept.inherited;
	for_each_in_array(fd, hibernating->kept.namespaces)
		*array_push(container->arena, kept) = *fd;
	for_each(fd, hibernating->kept.files)
		*array_push(container->arena, kept) = *fd;
	for_each(fd, hibernating->kept.listeners)
		*array_push(container->arena, kept) = *fd;
	hibernating->folder = open_at(container->dir, ".", O_RDONLY | O_DIRECTORY);
	*array_push(container->arena, kept) = hibernating->folder;
	hibernating->outlasts_reboot = container->record.image_link != NULL;
	*array_push(container->arena, kept) = image_store_hold(container);
	return 0;
}

/* It ends with the record, since `delete` cannot find it in one that is damaged. */
static void hold(void *context)
{
	const struct hibernating *hibernating = context;
	sigset_t awaited;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGIO);
	/* What outlasts a reboot can do without it, and a shutdown is not kept waiting. */
	if (hibernating->outlasts_reboot)
		sigaddset(&awaited, SIGTERM);
	fcntl(hibernating->folder, F_NOTIFY, DN_DELETE | DN_MULTISHOT);
	while (!record_is_missing(hibernating->folder) && sigwaitinfo(&awaited, NULL) != SIGTERM)
		continue;
}

int hibernation_choose_image(struct container *container, struct error *err)
{
	struct hibernation *hibernation = &container->record.hibernation;

	/* A resume that was killed may have left the last holder, and a fork its image. */
	return hibernation_release(hibernation, err)
		       ?: image_store_locate(container, &hibernation->image, err)
		       ?: container_write_record(container, err);
}

static int save_own_kernel(struct container *container, struct error *err)
{
	if (container_read_config(container, err) < 0 ||
	    hibernation_choose_image(container, err) < 0)
		return err->code;
	const struct kernel_save save = {container->record.hibernation.image, .claims_room = true,
					 .afterwards = GUEST_HIBERNATES};
	return own_kernel_save(container, &save, err);
}

int hibernation_enter(struct container *container, const char *criu, struct error *err)
{
	struct arena *arena = container->arena;
	struct hibernation *hibernation = &container->record.hibernation;
	struct hibernating hibernating = {container, .kept = NO_SURROUNDINGS};

	if (container_tier(container)->has_own_kernel)
		return save_own_kernel(container, err);
	if (container_describe_dump(container, &hibernating.dump, err) < 0 ||
	    refuse_losses(&hibernating.dump, err) < 0 ||
	    criu_locate(arena, criu ?: hibernation->criu, &hibernation->criu, err) < 0 ||
	    hibernation_choose_image(container, err) < 0)
		return err->code;
	hibernating.options = (struct criu_options){
		.program = hibernation->criu,
		.image_path = hibernation->image,
		.work_path = arena_printf(arena, "%s/%s", container->root, container->id),
		.file_locks = true,
		.link_remap = true,
		.lossless = true,
	};
	hibernating.dump.options = &hibernating.options;
	hibernating.dump.kept = &hibernating.kept;
	hibernating.dump.keeps_listeners = hibernation->dozes;
	hibernating.dump.claim_room = claim_room;
	hibernating.dump.commit = commit;
	hibernating.dump.context = &hibernating;

	int result = keeper_run(&(struct keeper){arena, &hibernating, dump_and_hold, hold}, err);
	result = hibernation_reread(container, result, err);
	/* The keeper was killed between the record and the end of the processes. */
	if (result < 0 && hibernation->asleep)
		hibernation_clear_cgroup(container, &(struct error){});
	return result;
}
