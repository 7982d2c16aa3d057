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

bool store_has_name(struct arena *arena, const char *bundle)
{
	return access(path_absolute(arena, bundle, NAME_FILE), F_OK) == 0 || errno != ENOENT;
}

struct noted {
	char name[NAME_MAX + 1];
	/* The name may have been taken already. */
	bool is_another_bundles;
	pid_t init;
};

static int read_noted(struct arena *arena, const char *bundle, struct noted *noted)
{
	auto_container struct container container = NO_CONTAINER;
	const char *path = path_absolute(arena, bundle, NAME_FILE);
	struct error ignored;

	*noted = (struct noted){};
	int result = read_value_at(AT_FDCWD, path, noted->name, sizeof(noted->name));
	if (result < 0)
		return result;
	/* A name with no record to read is a create that was cut short. */
	if (container_open(arena, DEFAULT_STATE_ROOT, noted->name, UNLOCKED, &container, &ignored) <
	    0)
		return 0;
	noted->is_another_bundles = !text_is(container.record.bundle, path_resolve(arena, bundle));
	noted->init = noted->is_another_bundles ? 0 : container.record.init.pid;
	return 0;
}

pid_t store_init_pid(struct arena *arena, const char *bundle)
{
	struct noted noted;

	return read_noted(arena, bundle, &noted) < 0 ? 0 : noted.init;
}

int store_remove(struct arena *arena, const char *bundle, struct error *err)
{
	const char *path = path_absolute(arena, bundle, NAME_FILE);
	struct noted noted;
	int result = read_noted(arena, bundle, &noted);

	if (result < 0 && result != -ENOENT)
		return fail(err, result, "read %s", path);
	if (result == 0 && !noted.is_another_bundles &&
	    container_delete(DEFAULT_STATE_ROOT, noted.name, true, err) < 0)
		return err->code;
	if (rootfs_unmount(arena, bundle, err) < 0)
		return err->code;
	unlink(path);
	return 0;
}
