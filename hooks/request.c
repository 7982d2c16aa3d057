/* What an approver is told about the thing that is to run. */
#include "hooks/run.h"
#include "spec/mount_options.h"

#define REQUEST_VERSION 1

static const char *network_of(const struct oci_config *config, const struct profile *profile)
{
	if (profile->network == NETWORK_NONE)
		return "none";
	return config_namespace(config, NAMESPACE_NETWORK) ? "config" : "host";
}

struct json *request_describe(struct arena *arena, const char *id, const char *action,
			      const struct oci_config *config, const struct oci_process *process,
			      const struct profile *profile)
{
	struct json *request = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_unsigned(arena, request, "version", REQUEST_VERSION);
	json_add_text(arena, request, "id", id);
	json_add_text(arena, request, "action", action);
	json_add_text(arena, request, "profile", profile->name);
	json_add_list(arena, request, "command", &process->args);
	json_add_list(arena, request, "env", &process->env);
	json_add_text(arena, request, "cwd", process->cwd);
	json_add_unsigned(arena, request, "uid", process->user.uid);
	json_add_text(arena, request, "rootfs", config->root.path);
	struct json *mounts = json_add(arena, request, "mounts", JSON_ARRAY);
	for_each(mount, config->mounts) {
		struct json *entry = json_add(arena, mounts, NULL, JSON_OBJECT);
		json_add_text(arena, entry, "destination", mount->destination);
		json_add_text(arena, entry, "type", mount_is_bind(mount) ? "bind" : mount->type);
		json_add_text(arena, entry, "source", mount->source);
		json_add_bool(arena, entry, "writable", !mount_is_read_only(mount, false));
	}
	json_add_text(arena, request, "network", network_of(config, profile));
	json_add_list(arena, request, "allowed_hosts", &profile->allow_hosts);
	json_add_list(arena, request, "allowed_private", &profile->allow_private);
	return request;
}
