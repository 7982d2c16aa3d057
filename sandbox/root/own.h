/* A root that one sandbox has to itself and can write to: a new disk, with what it has to hold. */
#pragma once

#include "sandbox/account.h"
#include "sandbox/config.h"
#include "sandbox/root/layout.h"

struct own_root {
	const struct image *image;
	/* What a root without an image starts with. */
	struct root_layout layout;
	struct image_account account;
	struct added_account added;
};

/* Makes the home and the disk, and attaches that to `create`, whose config has its ids. */
int own_root_make(struct arena *arena, const struct sandbox_request *request,
		  const struct own_root *root, struct create_request *create,
		  struct prepared_sandbox *sandbox, struct error *err);

/* For a used one that gets a new init: that needs its working folder, whatever has become of it. */
int own_root_mend(const struct oci_config *config, struct error *err);
