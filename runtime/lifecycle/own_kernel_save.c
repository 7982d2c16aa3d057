/* Has the init write its kernel's state, and makes an image around that. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/checkpoint/tar/folders.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/own_kernel.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/tiers/orders.h"

#define ORDER_WITHIN_MS 120000
#define BYTES_PER_MS 4096
#define GO_ON_WITHIN_MS 40000
#define LOOK_EVERY_MS 50
#define STATE_BEYOND_MEMORY (512 << 20)
#define RAN_ON "its kernel did not stop writing its state"

struct saving {
	struct container *container;
	const struct kernel_save *save;
	struct manifest manifest;
};

int64_t own_kernel_deadline(uint64_t bytes)
{
	return clock_now_ms() + ORDER_WITHIN_MS + (int64_t)(bytes / BYTES_PER_MS);
}

static struct memory_folders folders_of(const struct container *container, const char *image)
{
	return (struct memory_folders){container->arena, container->config, container->record.init,
				       container_tier(container)->root, image};
}

int own_kernel_pack_files(const struct container *container, const char *image, struct error *err)
{
	const struct memory_folders folders = folders_of(container, image);

	return memory_folders_pack(&folders, err);
}

int own_kernel_unpack_files(const struct container *container, const char *image, struct error *err)
{
	const struct memory_folders folders = folders_of(container, image);

	return memory_folders_unpack(&folders, err);
}

static void describe(struct saving *saving)
{
	struct container *container = saving->container;
	uint64_t held = memory_held(&container->record.cgroup).total;

	saving->manifest = (struct manifest){
		.id = container->id,
		.created = arena_string(container->arena, timestamp_now().text),
		.hostname = container->config->hostname,
		.profile = *container->profile,
		.terminal = container->config->process->terminal,
		.memory = held,
		.needed_memory = held,
	};
}

static int claim_room(const struct saving *saving, uint64_t bytes, struct error *err)
{
	return saving->save->claims_room ? image_store_claim(saving->container, bytes, err) : 0;
}

/* As a mount of its own, so that its ".." leads nowhere. */
static int make_state_folder(const struct container *container, int image)
{
	const struct oci_linux *os = &container->config->os;
	auto_close int folder =
		or_errno(mkdirat(image, IMAGE_KERNEL_STATE, 0700))
			?: open_at(image, IMAGE_KERNEL_STATE, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

	if (folder < 0)
		return folder;
	return or_errno(fchown(folder, plan_host_id(&os->uid_mappings, 0),
			       plan_host_id(&os->gid_mappings, 0)))
		       ?: mount_clone(folder, false);
}

static int end(struct container *container, struct error *err)
{
	auto_close int init = process_open(&container->record.init);

	if (cgroup_signal(&container->record.cgroup, SIGKILL, err) < 0)
		return err->code;
	int result = init < 0 ? 0 : wait_readable(init, own_kernel_deadline(0));
	return result < 0 ? fail(err, result, "end the container's init") : 0;
}

/* Far above what any honest kernel of that size writes. */
static bool has_overrun(const struct container *container, int image)
{
	int64_t limit = container->config->os.resources.memory.limit.value;

	return limit > 0 && image_size(image) / 2 > (uint64_t)limit + STATE_BEYOND_MEMORY;
}

/*
 * A kernel that is given a folder writes there itself, and may have been taken over. It has done so
 * only when the mount can be made read-only.
 */
static int await_state(const struct saving *saving, int orders, int image, int state,
		       struct error *err)
{
	struct container *container = saving->container;
	bool is_folder = container_tier(container)->state_is_folder, is_answered = false;
	int64_t deadline = own_kernel_deadline(saving->manifest.memory);
	int result = 0;

	while (!has_overrun(container, image) && clock_now_ms() < deadline) {
		if (wait_readable(is_answered ? -1 : orders, clock_now_ms() + LOOK_EVERY_MS) == 0) {
			is_answered = true;
			result = order_hear(orders, 0, err);
		}
		if (is_answered && (!is_folder || mount_make_readonly(state, false) != -EBUSY))
			return result < 0 ? result : 0;
	}
	if (!is_folder && !has_overrun(container, image))
		return fail(err, -ETIMEDOUT, "wait for the container's init");
	container_note_ending(container, NULL, RAN_ON);
	return end(container, err) ?: fail_saying(err, -EFBIG, RAN_ON);
}

static int write_state(const struct saving *saving, int orders, int image, struct error *err)
{
	const struct container *container = saving->container;
	auto_close int state =
		container_tier(container)->state_is_folder
			? make_state_folder(container, image)
			: open_at(image, IMAGE_KERNEL_STATE, O_RDWR | O_CREAT | O_EXCL);

	if (state < 0)
		return fail(err, state, "make the image's " IMAGE_KERNEL_STATE);
	return channel_send(orders, MESSAGE_ORDER, ORDER_SAVE, &(struct fd_list){{state}, 1}, err)
		       ?: await_state(saving, orders, image, state, err);
}

/* Waits until the guest goes on, since a freeze in the middle of that would look like a hang to its
 * init. */
static void hang_up(int *orders)
{
	if (*orders >= 0 && shutdown(*orders, SHUT_WR) == 0)
		poll(&(struct pollfd){*orders, POLLRDHUP}, 1, GO_ON_WITHIN_MS);
	close_fd(orders);
}
#define auto_hang_up __attribute__((cleanup(hang_up)))

/* It was written from inside the cgroup, and would go on counting as the container's memory. */
static void drop_from_cache(int image, const struct manifest *manifest)
{
	for_each(file, manifest->files) {
		auto_close int fd = open_at(image, file->name, O_RDONLY);
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	}
}

/* The record comes first: a wake can tell a guest that has not gone to sleep, and a call cannot. */
static int hibernate(struct container *container, int orders, struct error *err)
{
	struct hibernation *hibernation = &container->record.hibernation;

	if (container_sync_root(container, err) < 0)
		return err->code;
	hibernation->asleep = true;
	hibernation->doubts = 0;
	if (container_write_record(container, err) < 0) {
		hibernation->asleep = false;
		return err->code;
	}
	if (order_give(orders, ORDER_SLEEP, NULL, own_kernel_deadline(0), err) < 0)
		return err->code;
	return hibernation_commit(container, err);
}

static int write_image(struct saving *saving, struct error *err)
{
	struct container *container = saving->container;
	const struct kernel_save *save = saving->save;
	struct manifest *manifest = &saving->manifest;
	const struct kernel_files files = own_kernel_files(container);
	int result = make_directories(save->image, 0700);
	auto_close int image =
		result < 0 ? result : open_at(AT_FDCWD, save->image, O_RDONLY | O_DIRECTORY);

	if (image < 0)
		return fail(err, image, "open the folder %s", save->image);
	describe(saving);
	if (image_clear(image, err) < 0 || claim_room(saving, manifest->memory, err) < 0)
		return err->code;
	container_knock(container);
	auto_hang_up int orders = orders_connect(container->dir, err);
	if (orders < 0 || write_state(saving, orders, image, err) < 0 ||
	    kernel_files_note(&files, manifest, err) < 0 ||
	    own_kernel_pack_files(container, save->image, err) < 0 ||
	    (save->while_still && save->while_still(save->context, err) < 0))
		return err->code;
	container_recall_egress(container, &manifest->looked_up, &manifest->relay_identity);
	if (save->afterwards == GUEST_GOES_ON)
		hang_up(&orders);
	if (claim_room(saving, image_size(image), err) < 0 ||
	    image_seal(container->arena, image, manifest, err) < 0)
		return err->code;
	if (save->afterwards != GUEST_HIBERNATES)
		return save->afterwards == GUEST_ENDS ? end(container, err) : 0;
	drop_from_cache(image, manifest);
	return hibernate(container, orders, err);
}

static int hold_still(const struct saving *saving, struct error *err)
{
	auto_hang_up int orders = orders_connect(saving->container->dir, err);

	if (orders < 0 || order_give(orders, ORDER_SAVE, NULL, own_kernel_deadline(0), err) < 0)
		return err->code;
	return saving->save->while_still(saving->save->context, err);
}

/* A frozen init could take no order. */
static int save_thawed(void *context, fd_array *kept, struct error *err)
{
	struct saving *saving = context;
	const struct record *record = &saving->container->record;
	bool was_frozen = cgroup_is_frozen(&record->cgroup);
	struct error later;

	(void)kept;
	if (was_frozen && cgroup_freeze(&record->cgroup, false, err) < 0)
		return err->code;
	int result = saving->save->image ? write_image(saving, err) : hold_still(saving, err);
	if (record->hibernation.asleep || (result == 0 && saving->save->afterwards == GUEST_ENDS))
		return result;
	if (result < 0 && saving->save->claims_room)
		remove_tree_at(AT_FDCWD, saving->save->image);
	if (was_frozen && cgroup_freeze(&record->cgroup, true, &later) < 0)
		warning("%s", later.message);
	return result;
}

int own_kernel_save(struct container *container, const struct kernel_save *save, struct error *err)
{
	struct saving saving = {container, save};

	if (container_read_config(container, err) < 0)
		return err->code;
	int result = keeper_run(&(struct keeper){container->arena, &saving, save_thawed}, err);
	return hibernation_reread(container, result, err);
}
