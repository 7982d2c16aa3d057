/* Makes a home, and removes one. */
#include <inttypes.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/table.h"
#include "sandbox/config.h"
#include "sandbox/storage/home_layout.h"
#include "sandbox/storage/store.h"

const char *home_hash(struct arena *arena, const char *text)
{
	return arena_printf(arena, "%016" PRIx64, text_hash(text, strlen(text)));
}

const char *home_boot(struct arena *arena)
{
	char id[BOOT_ID_SIZE];

	return read_boot_id(id) < 0 ? NULL : home_hash(arena, id);
}

uint64_t own_pid_namespace(void)
{
	struct stat about = {};

	stat("/proc/self/ns/pid", &about);
	return about.st_ino;
}

static int mark_maker(struct arena *arena, const char *mark)
{
	struct process_identity self;
	int result = process_identify(getpid(), &self);

	if (result < 0)
		return result;
	return or_errno(symlink(arena_printf(arena, "%" PRIu64 " %d %" PRIu64, own_pid_namespace(),
					     self.pid, self.start_time),
				mark));
}

int home_make(struct arena *arena, struct create_request *create, const char **home,
	      struct error *err)
{
	const char *boot = home_boot(arena), *homes = NULL, *makers = NULL;

	if (!boot)
		return fail(err, -errno, "read the id of this boot");
	if (store_folder(arena, HOMES, &homes, err) < 0 ||
	    store_folder(arena, MAKERS, &makers, err) < 0)
		return err->code;
	const char *marks = path_absolute(arena, makers, boot), *name = sandbox_new_id(arena, boot);
	const char *mark = path_absolute(arena, marks, name);
	if (access(marks, F_OK) == 0) {
		homes_sweep_unfinished();
	} else {
		homes_sweep();
		mkdir(marks, 0700);
	}
	*home = path_absolute(arena, homes, name);
	int result = mark_maker(arena, mark) ?: or_errno(mkdir(*home, 0700));
	if (result < 0) {
		unlink(mark);
		return fail(err, result, "make %s", *home);
	}
	*array_push(arena, &create->leases) = mark;
	*array_push(arena, &create->leases) = *home;
	return 0;
}

const char *home_of(const string_list *leases)
{
	static const char folder[] = "/" HOMES "/";

	for_each(lease, *leases) {
		size_t before = path_last(*lease) - *lease;
		if (before >= strlen(folder) &&
		    text_after(*lease + before - strlen(folder), folder))
			return *lease;
	}
	return NULL;
}

void home_settle(const struct container *container)
{
	const string_list *leases = &container->record.leases;
	const char *home = home_of(leases);

	/* The mark is the lease before it. */
	for (size_t i = 1; home && i < leases->count; i++)
		if (leases->items[i] == home &&
		    text_is(path_last(leases->items[i - 1]), path_last(home)))
			unlink(leases->items[i - 1]);
}

int home_remove(struct arena *arena, const struct named_home *home, struct error *err)
{
	string_list parts = {};
	mount_table mounts = {};

	*array_push(arena, &parts) = home->path;
	if (mount_table_read(arena, getpid(), &mounts, err) < 0)
		return err->code;
	for_each(mount, mounts)
		if (path_is_within(mount->point, home->path))
			*array_push(arena, &parts) = mount->point;
	if (home->dump)
		*array_push(arena, &parts) = home->dump;
	/* The last goes first, so that no name is left for a part of a home. */
	if (home->name)
		*array_push(arena, &parts) = home->name;
	return leases_return(&parts, err);
}
