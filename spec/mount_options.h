/* Edits the options of a mount. Lists of options are words with single spaces between them. */
#pragma once

#include "spec/config.h"

/* A word that ends in '=' stands for that key with any value. */
bool option_is_among(const char *option, const char *words);
/* The first of the mount's options that is among `words`, or NULL. */
const char *mount_find_option(const struct oci_mount *mount, const char *words);

/* As the mount ends up: the recursive options are applied last, whatever their place. */
bool mount_is_read_only(const struct oci_mount *mount, bool with_submounts);
bool mount_is_idmapped(const struct oci_mount *mount);

/* Each leaves the list that the mount had untouched. */
void mount_drop_options(struct arena *arena, struct oci_mount *mount, const char *words);
void mount_keep_options(struct arena *arena, struct oci_mount *mount, const char *words);
void mount_add_options(struct arena *arena, struct oci_mount *mount, const char *words);

/* Adds a flag such as "nosuid", and drops what would undo it. */
enum mount_restriction {
	RESTRICT_WRITES,
	RESTRICT_SET_ID,
	RESTRICT_DEVICES,
	RESTRICT_PROGRAMS,
};
void mount_restrict(struct arena *arena, struct oci_mount *mount, enum mount_restriction what);

/* Gives each option of an entry such as "size=1m,suid" an entry of its own, to be judged. */
void mount_split_options(struct arena *arena, struct oci_mount *mount);
