#include "runtime/lifecycle/checkpoint.h"

#include "base/file.h"
#include "runtime/checkpoint/memory/zygote.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/own_kernel.h"
#include "runtime/lifecycle/shared.h"

/* Engines look for these beside a checkpoint. */
static void copy_reports(const struct container *container, const char *folder)
{
	static const char *const names[] = {DUMP_LOG_NAME, DUMP_STATISTICS_NAME};

	make_directories(folder, 0700);
	for_each_in_array(name, names) {
		auto_close int report = open_at(container->dir, *name, O_RDONLY);
		auto_close int copy =
			open_at(AT_FDCWD, arena_printf(container->arena, "%s/%s", folder, *name),
				O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
		copy_content(report, copy);
	}
}

/* Its image is a checkpoint already. */
static int copy_hibernated(struct container *container, const struct criu_options *options,
			   struct error *err)
{
	if (options->pre_dump || options->lazy_pages || options->page_server)
		return refuse(err,
			      "it hibernates, so its memory is on disk already; resume it first");
	if (image_copy(container->arena, container->record.hibernation.image, options->image_path,
		       err) < 0)
		return err->code;
	copy_reports(container, options->work_path ?: options->image_path);
	return options->leave_running ? 0 : hibernation_kill(container, err);
}

static int dump_in_keeper(void *dump, fd_array *kept, struct error *err)
{
	(void)kept;
	return dump_container(dump, err);
}

static int save_own_kernel(struct container *container, const struct criu_options *options,
			   struct error *err)
{
	const struct tier_refusal refusals[] = {
		{"--pre-dump", options->pre_dump},
		{"--parent-path", options->parent_path},
		{"--lazy-pages", options->lazy_pages},
		{"--page-server", options->page_server},
	};
	const struct kernel_save save = {options->image_path, .afterwards = options->leave_running
										    ? GUEST_GOES_ON
										    : GUEST_ENDS};

	if (tier_refuse_any(container_tier(container), refusals, COUNT_OF(refusals), err) < 0)
		return err->code;
	return container_is_hibernated(container) ? copy_hibernated(container, options, err)
						  : own_kernel_save(container, &save, err);
}

static int write_image(struct container *container, const struct criu_options *asked,
		       struct error *err)
{
	struct criu_options options = *asked;
	struct dump dump;

	if (container_tier(container)->has_own_kernel)
		return save_own_kernel(container, asked, err);
	if (criu_options_check(&options, err) < 0 ||
	    container_describe_dump(container, &dump, err) < 0)
		return err->code;
	if (container_is_hibernated(container))
		return copy_hibernated(container, &options, err);
	container_knock(container);
	options.tcp_established |= container->profile->checkpoint_tcp && !options.tcp_close;
	dump.options = &options;
	return keeper_run(&(struct keeper){container->arena, &dump, dump_in_keeper}, err);
}

static int claim_room(void *container, uint64_t bytes, struct error *err)
{
	return image_store_claim(container, bytes, err);
}

struct copying {
	const struct container *container;
	const struct copy_request *request;
	struct dump dump;
};

/* A dump leaves frozen what it finds frozen. An ordinary user may have no cgroup to freeze. */
static int copy_in_keeper(void *context, fd_array *kept, struct error *err)
{
	struct copying *copying = context;
	const struct copy_request *request = copying->request;
	const struct cgroup *cgroup = &copying->container->record.cgroup;
	bool freezes = request->while_still && cgroup->directories.count > 0;
	int result = freezes ? cgroup_freeze(cgroup, true, err) : 0;
	struct error later;

	(void)kept;
	if (result == 0 && !request->skips_memory)
		result = dump_container(&copying->dump, err);
	if (result == DUMP_CANNOT_LEND) {
		copying->dump.zygote.set = false;
		result = dump_container(&copying->dump, err);
	}
	if (result == 0 && request->while_still)
		result = request->while_still(request->context, err);
	if (freezes && cgroup_freeze(cgroup, false, &later) < 0)
		warning("%s", later.message);
	return result;
}

/* Without one, the image is whole, and the copies try again. */
static void open_zygote(struct copying *copying)
{
	const struct container *container = copying->container;
	const struct copy_request *request = copying->request;
	auto_close int init = process_open(&container->record.init);
	const struct zygote_order order = {request->zygote, request->criu, copying->dump.plan,
					   &container->record.cgroup, init};

	if (init < 0 || !zygote_can_serve(order.plan))
		return;
	*request->connection = zygote_open(container->arena, &order, &(struct error){});
	if (*request->connection >= 0)
		set_optional(copying->dump.zygote, *request->connection);
}

static int copy_own_kernel(struct container *container, const struct copy_request *request,
			   struct error *err)
{
	if (request->moves)
		return tier_refuse(container_tier(container), "warm starts", err);
	if (container_read_config(container, err) < 0 ||
	    (!request->image && hibernation_choose_image(container, err) < 0))
		return err->code;
	const struct kernel_save save = {request->image ?: container->record.hibernation.image,
					 !request->image, request->while_still, request->context};
	return own_kernel_save(container, &save, err);
}

int container_dump_for_copy(struct container *container, const struct copy_request *request,
			    struct error *err)
{
	struct copying copying = {container, request};

	if (!request->skips_memory && container_tier(container)->has_own_kernel)
		return copy_own_kernel(container, request, err);
	if (request->while_still && container_tier(container)->caches_files)
		return own_kernel_save(
			container,
			&(struct kernel_save){NULL, false, request->while_still, request->context},
			err);
	if (!request->skips_memory &&
	    (container_describe_dump(container, &copying.dump, err) < 0 ||
	     (!request->image && hibernation_choose_image(container, err) < 0)))
		return err->code;
	copying.dump.options = &(struct criu_options){
		.program = request->criu,
		.image_path = request->image ?: container->record.hibernation.image,
		.work_path =
			arena_printf(container->arena, "%s/%s", container->root, container->id),
		.moves = request->moves,
		.tcp_close = !request->moves,
		.tcp_skip_in_flight = request->moves,
		.file_locks = true,
		.link_remap = true,
		.lossless = true,
		.leave_running = true,
	};
	if (request->zygote)
		open_zygote(&copying);
	container_knock(container);
	copying.dump.claim_room = request->image ? NULL : claim_room;
	copying.dump.context = container;
	return keeper_run(&(struct keeper){container->arena, &copying, copy_in_keeper}, err);
}

int container_checkpoint(struct container *container, const struct criu_options *options,
			 struct error *err)
{
	enum container_status status = container_status(container);

	if (status != STATUS_RUNNING && status != STATUS_PAUSED)
		return refuse(err, "container not running: %s is %s", container->id,
			      container_status_name(status));
	return write_image(container, options, err) < 0
		       ? fail_within(err, "checkpoint %s", container->id)
		       : 0;
}
