/* --account: a user that a sandbox gets besides those of its root, with a home in /home. */
#pragma once

#include "sandbox/image/image.h"

/* The first that a distribution gives to a person. */
#define ACCOUNT_ID 1000

struct added_account {
	/* Its name is NULL without the option. */
	struct image_account account;
	/* For /etc/passwd and /etc/group. NULL if the image has such a user already. */
	const char *passwd_line, *group_line;
};

/* `name` may be NULL, and `image` may have no id. */
int account_add(struct arena *arena, const char *name, const struct image *image,
		struct added_account *added, struct error *err);
