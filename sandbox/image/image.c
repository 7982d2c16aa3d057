#include "sandbox/image/image.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void image_close(struct image *image)
{
}

int image_open(struct arena *arena, const char *name, int progress, struct image *image,
	       struct error *err)
{
	return refuse(err, "images are not built yet");
}

int image_open_by_id(struct arena *arena, const char *id, struct image *image, struct error *err)
{
	return refuse(err, "images are not built yet");
}

int image_lease(struct arena *arena, const struct image *image, const char *folder, const char *who,
		struct error *err)
{
	return refuse(err, "images are not built yet");
}

int image_find_user(struct arena *arena, const struct image *image, const char *given,
		    struct account *account, struct error *err)
{
	return refuse(err, "images are not built yet");
}
