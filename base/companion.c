#include "base/companion.h"

#include <limits.h>
#include <unistd.h>

#include "base/path.h"

int companion_find(struct arena *arena, const char *name, const char **path, struct error *err)
{
	char program[PATH_MAX] = "";

	(void)!readlink("/proc/self/exe", program, sizeof(program) - 1);
	int length = (int)(path_last(program) - program);
	const char *installed = arena_printf(arena, "%.*s../libexec/runcage/", length, program);
	/* The first release's init may still lie beside the folder init/, for its sessions. */
	const char *places[] = {arena_copy(arena, program, length),
				arena_printf(arena, "%sinit/", installed), installed,
				PKGLIBEXECDIR "/init/", PKGLIBEXECDIR "/"};

	for_each_in_array(place, places) {
		if (**place != '/')
			continue;
		*path = path_resolve(arena, arena_printf(arena, "%s%s", *place, name));
		if (*path && access(*path, X_OK) == 0)
			return 0;
	}
	return fail(err, -errno, "find " PKGLIBEXECDIR "/%s", name);
}
