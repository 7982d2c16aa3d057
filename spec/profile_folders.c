/* Where the operator keeps profiles by name. */

#include <sys/stat.h>

#include "base/path.h"
#include "spec/profile.h"

string_list profile_folders(void)
{
	static const char *folders[] = {PROFILE_FOLDER, SYSCONFDIR "/runcage/profiles"};

	return (string_list){folders, text_is(folders[0], folders[1]) ? 1 : 2};
}

int profile_folders_find(struct arena *arena, const char *name, const char **path,
			 struct error *err)
{
	const string_list folders = profile_folders();
	struct stat status;

	*path = NULL;
	for_each(folder, folders) {
		const char *file = arena_printf(arena, "%s/%s.json", *folder, name);

		/* A file that cannot be read counts, even a link that leads nowhere. */
		if (lstat(file, &status) < 0 && errno == ENOENT)
			continue;
		/* Either may be the stricter, so neither can be passed over. */
		if (*path && !text_is(path_resolve(arena, *path), path_resolve(arena, file)))
			return refuse(err, "profile \"%s\" is both %s and %s; remove one of them",
				      name, *path, file);
		*path = *path ?: file;
	}
	return 0;
}
