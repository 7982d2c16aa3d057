/*
 * CRIU keeps each tmpfs as an archive, which it has had tar make and would have had tar unpack. The
 * one of the writable space has a folder for each mount, named by its place in the plan.
 */
#include "sandbox/session/salvage_files.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/program.h"
#include "sandbox/session/session.h"

#define UNPACK_WITHIN_MS 600000

/* The new container has run nothing yet, so its folders are empty and stay still. */
static int unpack(const struct container *fresh, const struct plan *plan, const char *archive,
		  struct error *err)
{
	struct arena *arena = fresh->arena;

	for_each(step, plan->filesystem.mounts) {
		if (step->kind != MOUNT_SCRATCH)
			continue;
		auto_close int folder = container_open_path(fresh, step->destination, err);
		if (folder < 0)
			return folder;
		const char *words[] = {
			"tar",
			"--extract",
			"--gzip",
			"--numeric-owner",
			"--strip-components=2",
			"--force-local",
			"--file",
			archive,
			arena_printf(arena, "./%td", step - plan->filesystem.mounts.items),
		};
		const struct program tar = {
			.path = program_find(arena, "tar") ?: "/bin/tar",
			.args = {words, COUNT_OF(words)},
			.directory = arena_printf(arena, "/proc/%d/fd/%d", getpid(), folder),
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
	auto_closedir DIR *listing = open_listing(AT_FDCWD, image);
	int result = fail_saying(err, -ENOENT, "%s has no archive of them", image);

	for (struct dirent *entry; result < 0 && listing && (entry = next_entry(listing));)
		if (text_after(entry->d_name, "tmpfs-dev-"))
			result = unpack(fresh, plan,
					arena_printf(fresh->arena, "%s/%s", image, entry->d_name),
					err);
	return result;
}
