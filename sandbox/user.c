#include "sandbox/user.h"

#include <stdlib.h>

struct oci_user sandbox_user_of(const struct oci_config *config)
{
	const char *given = environment_get(&config->process->env, USER_VARIABLE);
	struct oci_user user = config->process->user;
	char *rest;

	if (given && user.uid == 0) {
		user.uid = strtoul(given, &rest, 10);
		user.gid = strtoul(rest + (*rest == ':'), NULL, 10);
	}
	return user;
}
