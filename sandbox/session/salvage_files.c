/*
 * CRIU keeps each tmpfs as an archive, which it has had tar make and would have had tar unpack. The
 * one of the writable space has a folder for each mount, named by its place in the plan.
 */
#include "sandbox/session/clone.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/checkpoint/tar/tar.h"
#include "runtime/lifecycle/own_kernel.h"
#include "runtime/linux/namespaces.h"

#define UNPACK_WITHIN_MS 600000

struct unpacking {
	const struct container *fresh;
	const struct plan *plan;
	const char *archive;
};

/* The new container has run nothing yet, so its folders are empty and stay still. */
static int unpack(const void *context, struct error *err)
{
	const struct unpacking *unpacking = context;
	const struct filesystem_plan *filesystem = &unpacking->plan->filesystem;
	struct arena *arena = unpacking->fresh->arena;
	auto_close int init = process_open(&unpacking->fresh->record.init);
	auto_stage struct stage stage = {};

	for_each(step, filesystem->mounts) {
		if (step->kind != MOUNT_SCRATCH)
			continue;
		int folder = stage_clone_from(init, step->destination, err);
		if (folder < 0)
			return folder;
		stage_put(arena, &stage, folder,
			  stage_path(arena, step - filesystem->mounts.items));
	}
	size_t folders = stage.mounts.count;
	if (tar_supply(arena, &stage, err) < 0 || stage_enter(&stage, err) < 0)
		return err->code;
	for (size_t i = 0; i < folders; i++) {
		const char *folder = stage.mounts.items[i].path;
		const char *words[] = {"tar",
				       "--extract",
				       "--gzip",
				       "--numeric-owner",
				       "--strip-components=2",
				       "--as-in",
				       arena_printf(arena, "%d", unpacking->fresh->record.init.pid),
				       "--file",
				       unpacking->archive,
				       "--directory",
				       folder,
				       arena_printf(arena, "./%s", path_last(folder))};
		const struct program tar = {
			.path = TAR_FOLDER "/tar",
			.args = {words, COUNT_OF(words)},
			.env = &(string_list){},
			.deadline = clock_now_ms() + UNPACK_WITHIN_MS,
		};
		if (program_run(&tar, err) < 0)
			return err->code;
	}
	return 0;
}

/* Nothing but its content tells which archive is the one. */
int salvage_files(const struct container *fresh, const struct plan *plan, const char *image,
		  struct error *err)
{
	if (container_tier(fresh)->has_own_kernel)
		return own_kernel_unpack_files(fresh, image, err);

	auto_closedir DIR *listing = open_listing(AT_FDCWD, image);
	int result = fail_saying(err, -ENOENT, "%s has no archive of them", image);

	for (struct dirent *entry; result < 0 && listing && (entry = next_entry(listing));) {
		const struct unpacking unpacking = {
			fresh, plan, arena_printf(fresh->arena, "%s/%s", image, entry->d_name)};
		/* In a child, as the stage is a mount namespace. */
		if (text_after(entry->d_name, "tmpfs-dev-"))
			result = run_in_namespaces(NEW_NAMESPACE, 0, unpack, &unpacking, err);
	}
	return result;
}
