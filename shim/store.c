#include "shim/store.h"

#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/lifecycle.h"
#include "shim/rootfs.h"

#define NAME_FILE "runcage-name"

const char *store_second_name(struct arena *arena, const char *namespace, const char *id)
{
	return arena_printf(arena, "%s.%s", id, namespace);
}

int store_note_name(struct arena *arena, const char *bundle, const char *name, struct error *err)
{
	const char *path = path_absolute(arena, bundle, NAME_FILE);
	int result = replace_file_at(AT_FDCWD, path, name, strlen(name), 0600);

	return result < 0 ? fail(err, result, "write %s", path) : 0;
}

/* The name may have been taken already. One with no record to read is a create that was cut short.
 */
static bool is_another_bundles(struct arena *arena, const char *name, const char *bundle)
{
	auto_container struct container container = NO_CONTAINER;
	struct error ignored;

	return container_open(arena, DEFAULT_STATE_ROOT, name, UNLOCKED, &container, &ignored) >=
		       0 &&
	       !text_is(container.record.bundle, path_resolve(arena, bundle));
}

int store_remove(struct arena *arena, const char *bundle, struct error *err)
{
	const char *path = path_absolute(arena, bundle, NAME_FILE);
	char name[NAME_MAX + 1];

	if (read_value_at(AT_FDCWD, path, name, sizeof(name)) >= 0) {
		if (!is_another_bundles(arena, name, bundle) &&
		    container_delete(DEFAULT_STATE_ROOT, name, true, err) < 0)
			return err->code;
		unlink(path);
	}
	return rootfs_unmount(arena, bundle, err);
}
