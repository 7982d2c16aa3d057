/* Supplies a restore with its regions: shared by a zygote, filled by a pager, or none at all. */
#include "runtime/checkpoint/supply.h"

#include "base/file.h"
#include "runtime/checkpoint/memory/pager.h"
#include "runtime/checkpoint/memory/zygote.h"

static int share(struct restoring *restoring, int image, struct error *err)
{
	const struct restore *restore = restoring->restore;
	const struct manifest *manifest = restoring->manifest;
	/* Only the forks of one session share across dumps. */
	const char *name = arena_printf(restoring->arena, "%s%s", restore->options->zygote,
					manifest->lent_regions.count ? "" : manifest->created ?: "");
	const struct zygote_order order = {name, restore->options->program, restore->plan,
					   restore->cgroup, -1};
	struct criu_call *call = &restoring->request->call;

	/* One whose last copy has gone may end just as it is reached. */
	for (int tries = 2;;) {
		auto_close int zygote = zygote_open(restoring->arena, &order, err);
		int result = zygote < 0 ? zygote : 0;

		if (result == 0 && manifest->lent_regions.count == 0)
			result = zygote_load(zygote, &restoring->layout, image, err);
		if (result == 0) {
			call->zygote = request_own(restoring->request, take_fd(&zygote));
			call->keyring = restore->plan->keyring;
		}
		if (result != -ECHILD || --tries == 0)
			return result;
	}
}

static int page(struct restoring *restoring, int image, struct error *err)
{
	struct request *request = restoring->request;
	int socket = pager_start(&restoring->layout, image, request->options.work_dir,
				 restoring->restore->cgroup, err);

	request->call.pager = request_own(request, socket);
	return socket < 0 ? socket : 0;
}

static bool can_be_lazy(const struct restoring *restoring)
{
	if (!restoring->restore->is_lazy || restoring->manifest->needed_memory < MIN_LAZY_BYTES)
		return false;
	auto_close int faults = table_open_faults();
	return faults >= 0;
}

int memory_supply(struct restoring *restoring, struct error *err)
{
	const struct restore *restore = restoring->restore;
	const struct manifest *manifest = restoring->manifest;
	struct layout *layout = &restoring->layout;
	int image = restoring->request->options.image_dir;
	bool shares = restore->options->zygote && zygote_can_serve(restore->plan);
	bool is_lazy = can_be_lazy(restoring);

	if (!shares && manifest->lent_regions.count > 0)
		return refuse(err, "the checkpoint is a fork's, and lacks most of its memory");
	if ((!shares && !is_lazy) || manifest->has_parent)
		return 0;
	if (layout_of_image(restoring->arena, image, manifest, shares, layout, err) < 0)
		return err->code;
	if (layout->regions.count == 0 || (is_lazy && layout->bytes < MIN_LAZY_BYTES)) {
		layout_release(layout);
		return 0;
	}
	int result = layout_publish(layout, manifest, false, err)
			     ?: request_preload(restoring->request, err)
			     ?: (shares ? share : page)(restoring, image, err);
	if (result == 0)
		restoring->request->call.layout = layout;
	if (result == 0 || !shares || manifest->lent_regions.count > 0)
		return result;
	warning("the copy shares no memory: %s", err->message);
	layout_release(layout);
	return 0;
}

int memory_link_zygote(const struct restoring *restoring, struct error *err)
{
	int *link = restoring->restore->options->zygote_link;
	int zygote = restoring->request->call.zygote;

	if (!link || !zygote)
		return 0;
	*link = fcntl(zygote, F_DUPFD_CLOEXEC, 3);
	return *link < 0 ? fail(err, -errno, "keep a link to the zygote")
			 : zygote_await(zygote, restoring->init, err);
}

int memory_verify(const struct restoring *restoring, struct error *err)
{
	const struct memory_table *table = restoring->layout.table;

	for (uint32_t i = 0; table && i < table->region_count; i++)
		if (!table->regions[i].is_taken)
			return fail_saying(
				err, RESTORE_DOUBTFUL,
				"this CRIU does not take the memory that runcage gives it");
	return 0;
}
