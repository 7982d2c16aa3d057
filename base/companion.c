#include "base/companion.h"

#include <limits.h>
#include <unistd.h>

#include "base/path.h"

int companion_find(struct arena *arena, const char *name, const char **path, struct error *err)
{
	static const char *const places[] = {"", "../libexec/runcage/"};
	char program[PATH_MAX] = "";

	if (readlink("/proc/self/exe", program, sizeof(program) - 1) > 0) {
		int folder = (int)(path_last(program) - program);

		for_each_in_array(place, places) {
			*path = path_resolve(arena, arena_printf(arena, "%.*s%s%s", folder, program,
								 *place, name));
			if (*path && access(*path, X_OK) == 0)
				return 0;
		}
	}
	*path = path_resolve(arena, arena_printf(arena, PKGLIBEXECDIR "/%s", name));
	return *path ? 0 : fail(err, -errno, "find " PKGLIBEXECDIR "/%s", name);
}
