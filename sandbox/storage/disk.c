#include "sandbox/storage/disk.h"

#include "base/path.h"

#define ROOT_NAME "runcage-root"

const char *disk_of(struct arena *arena, const struct oci_config *config)
{
	const char *root = config->root.path, *name = path_last(root);

	return text_is(name, ROOT_NAME) ? arena_copy(arena, root, name - root - 1) : NULL;
}

int disk_describe(struct arena *arena, const char *disk, struct disk_facts *facts,
		  struct error *err)
{
	(void)arena, (void)facts;
	return refuse(err, "%s: disks are not built yet", disk);
}

int disk_attach(struct arena *arena, const char *disk, struct create_request *create,
		struct error *err)
{
	(void)arena, (void)create;
	return refuse(err, "%s: disks are not built yet", disk);
}

int disk_copy(struct arena *arena, const char *from, const char *to, const char *who, bool lasts,
	      struct error *err)
{
	(void)arena, (void)to, (void)who, (void)lasts;
	return refuse(err, "%s: disks are not built yet", from);
}
