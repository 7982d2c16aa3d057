/* Who runs a sandbox's commands, and with which of the host's ids. */
#pragma once

#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/options.h"

struct image_account;
struct image;
struct added_account;

/* In the environment of an init that is root inside: UID:GID of the commands. */
#define USER_VARIABLE "RUNCAGE_USER"
/* Only the init of a sandbox with an image has it: the working folder's path, which may have links.
 */
#define IMAGE_VARIABLE "RUNCAGE_IMAGE_FOLDER"
/* How many ids a sandbox with a root inside has, from 0. */
#define SANDBOX_IDS LEASED_RANGE

/* By --user, or else by the image, which may have no id, or else by --account. */
int sandbox_user_find(struct arena *arena, const struct sandbox_options *options,
		      const struct image *image, const struct added_account *added,
		      struct image_account *account, struct error *err);

/* Gives the config, which has its environment, a user namespace, and the init its user there. */
int sandbox_user_apply(struct arena *arena, const struct sandbox_options *options,
		       const struct image *image, const struct image_account *account,
		       struct create_request *create, struct error *err);

/* With the ids that they have inside. */
struct oci_user sandbox_user_of(const struct oci_config *config);
