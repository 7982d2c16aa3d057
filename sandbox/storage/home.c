#include "sandbox/storage/home.h"

#include "sandbox/config.h"
#include "sandbox/storage/store.h"

int home_make(struct arena *arena, struct create_request *create, const char **home,
	      struct error *err)
{
	const char *homes;

	if (store_folder(arena, "sandboxes", &homes, err) < 0)
		return err->code;
	*home = arena_printf(arena, "%s/%s", homes, sandbox_new_id(arena, create->id));
	if (mkdir(*home, 0700) < 0)
		return fail(err, -errno, "make %s", *home);
	*array_push(arena, &create->leases) = *home;
	return 0;
}
