#include "shim/store.h"

#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/lifecycle.h"
#include "shim/daemon.h"

#define NAME_FILE "runcage-name"

const char *store_second_name(struct arena *arena, const char *id)
{
	return arena_printf(arena, "%s.%s", id, shim.namespace);
}

int store_note_name(struct arena *arena, const char *bundle, const char *name, struct error *err)
{
	const char *path = path_absolute(arena, bundle, NAME_FILE);
	int result = replace_file_at(AT_FDCWD, path, name, strlen(name), 0600);

	return result < 0 ? fail(err, result, "write %s", path) : 0;
}

bool store_has_name(struct arena *arena, const char *bundle)
{
	return access(path_absolute(arena, bundle, NAME_FILE), F_OK) == 0 || errno != ENOENT;
}

pid_t store_remove(struct arena *arena, const char *bundle, struct error *err)
{
	auto_container struct container container = NO_CONTAINER;
	const char *path = path_absolute(arena, bundle, NAME_FILE);
	char name[NAME_MAX + 1];
	struct error ignored;
	pid_t init = 0;

	int result = read_value_at(AT_FDCWD, path, name, sizeof(name));
	if (result < 0 && result != -ENOENT)
		return fail(err, result, "read %s", path);
	bool is_ours = result >= 0;
	/* A name with no record to read is a create that was cut short. */
	if (is_ours &&
	    container_open(arena, DEFAULT_STATE_ROOT, name, UNLOCKED, &container, &ignored) >= 0) {
		/* The name may have been taken already. */
		is_ours = text_is(container.record.bundle, path_resolve(arena, bundle));
		init = is_ours ? container.record.init.pid : 0;
	}
	if (is_ours && container_delete(DEFAULT_STATE_ROOT, name, true, err) < 0)
		return err->code;
	if (rootfs_unmount(arena, bundle, err) < 0)
		return err->code;
	unlink(path);
	return init;
}
