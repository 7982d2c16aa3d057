/* Has an init load a kernel's state: the one that has stayed for a wake, or a new one for a copy.
 */
#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/own_kernel.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/tiers/orders.h"

/* A folder comes as a mount of its own, so that its ".." leads nowhere. */
static int open_state(const struct container *container, const char *image, struct error *err)
{
	const char *path = path_absolute(container->arena, image, IMAGE_KERNEL_STATE);
	int state = container_tier(container)->state_is_folder
			    ? mount_clone_mapped(AT_FDCWD, path, -1, false)
			    : open_at(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW);

	return state < 0 ? fail(err, state, "open %s", path) : state;
}

/* What the init reports is in doubt, unless it is a want that passes. */
static int judge_failure(struct error *err)
{
	static const int known[] = {-EAGAIN, -EMFILE,	 -ENFILE,	  -ENOMEM,
				    -ENOSPC, -ETIMEDOUT, RESTORE_HOPELESS};

	for_each_in_array(code, known)
		if (err->code == *code)
			return err->code;
	return err->code = RESTORE_DOUBTFUL;
}

static int order_wake(struct container *container, struct error *err)
{
	auto_close int init = process_open(&container->record.init);
	const struct kernel_files files = own_kernel_files(container);
	struct manifest manifest;

	if (init == -ESRCH)
		return fail_saying(err, RESTORE_HOPELESS,
				   "its init was killed while it hibernated");
	if (hibernation_read_image(container, &manifest, err) < 0 ||
	    kernel_files_check(&files, &manifest, err) < 0)
		return err->code;
	auto_close int state = open_state(container, container->record.hibernation.image, err);
	auto_close int orders = state < 0 ? state : orders_connect(container->dir, err);
	if (orders < 0 || container_notify(container, NOTICE_RESUME, 0, NULL, err) < 0)
		return err->code;
	int result = order_give(orders, ORDER_WAKE, &(struct fd_list){{state}, 1},
				own_kernel_deadline(manifest.memory), err);
	return result >= 0 || result == -EALREADY ? 0 : judge_failure(err);
}

/* The link to the image goes before the guest can change a file. */
static int wake(void *context, fd_array *kept, struct error *err)
{
	struct container *container = context;
	struct hibernation *hibernation = &container->record.hibernation;
	struct error later;

	(void)kept;
	hibernation->asleep = false;
	image_store_update_link(container);
	if (order_wake(container, err) < 0) {
		hibernation->asleep = true;
		/* A guest that is only late may yet run. */
		if (err->code != -ETIMEDOUT && access(hibernation->image, F_OK) == 0)
			image_store_update_link(container);
		return err->code;
	}
	if (hibernation_commit(container, err) < 0)
		return err->code;
	if (hibernation_release(hibernation, &later) < 0)
		warning("%s", later.message);
	return 0;
}

int own_kernel_wake(struct container *container, struct error *err)
{
	int result = keeper_run(&(struct keeper){container->arena, container, wake}, err);

	return hibernation_reread(container, result, err);
}

int own_kernel_restore(const struct prepared_restore *prepared, const struct launch_io *io,
		       struct container *container, struct launched_process *init,
		       struct error *err)
{
	const struct restore_request *request = &prepared->request;
	const char *image = request->criu.image_path;
	auto_close int state = open_state(container, image, err);
	auto_close int started = -1;
	struct launch_io with_state = *io;

	with_state.door = container->record.has_door;
	set_optional(with_state.saved_state, state);
	if (state < 0 ||
	    container_launch_init(container, &prepared->container.plan, &with_state, init, err) <
		    0 ||
	    own_kernel_unpack_files(container, image, err) < 0)
		return err->code;
	const struct kernel_files files = own_kernel_files(container);
	if (kernel_files_check(&files, prepared->manifest, err) < 0)
		return err->code;
	if (request->before_start)
		request->before_start(container);
	if (request->is_spare && !container->profile->audit && container->record.monitored) {
		container->record.monitored = false;
		if (container_write_record(container, err) < 0)
			return err->code;
	}
	return container_let_pass(container, &started, err) < 0 ? judge_failure(err) : 0;
}
