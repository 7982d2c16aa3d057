/* From a bundle to a plan. Every refusal is here, before the first side effect. */
#include <inttypes.h>

#include "base/path.h"
#include "base/program.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/host_survey.h"

#define NOTIFY_MOUNT "/run/notify"

static int anchor_paths(struct arena *arena, const char *bundle, struct oci_config *config,
			struct error *err)
{
	const char *given = path_absolute(arena, bundle, config->root.path);

	config->root.path = path_resolve(arena, given);
	if (!config->root.path)
		return fail(err, -errno, "root.path: find %s", given);
	for_each(mount, config->mounts)
		if (mount_is_bind(mount) && !text_is_empty(mount->source))
			mount->source = path_absolute(arena, bundle, mount->source);
	return 0;
}

/* A path is stored as JSON and told to hooks, where other bytes would make it another path. */
static int check_encoding(const char *path, struct error *err)
{
	return text_is_utf8(path) ? 0 : refuse(err, "the path %s is not UTF-8; rename it", path);
}

static int check_paths(const struct prepared_container *prepared, struct error *err)
{
	int result = check_encoding(prepared->request.bundle, err)
			     ?: check_encoding(prepared->config->root.path, err);

	for_each(mount, prepared->config->mounts)
		result = result ?: check_encoding(mount->source ?: "", err);
	return result;
}

const char *container_cgroup_name(struct arena *arena, const char *root, const char *id)
{
	const char *folder = path_clean(arena, arena_printf(arena, "%s/%s", root, id));

	/* The same id may be in use under another state root. */
	return arena_printf(arena, "%.200s-%08" PRIx32, id,
			    (uint32_t)text_hash(folder, strlen(folder)));
}

static bool has_limits(const struct profile_limits *limits)
{
	return limits->memory || limits->millicpus || limits->pids;
}

static bool asks_for_limits(const struct oci_resources *resources)
{
	return resources->memory.limit.value > 0 || resources->cpu.quota.value > 0 ||
	       resources->cpu.shares.value || resources->pids.limit.value > 0 ||
	       resources->unified.count;
}

static int tighten(struct arena *arena, struct prepared_container *prepared, struct error *err)
{
	const struct create_request *request = &prepared->request;
	const struct profile *profile = request->profile;
	struct oci_config *config = prepared->config;
	bool limited = has_limits(&profile->limits) || has_limits(&profile->ceilings);
	const struct cgroup_request where = {
		.path = config->os.cgroups_path,
		.name = container_cgroup_name(arena, request->root, request->id),
		.systemd = request->systemd_cgroup,
		.rootless = request->rootless,
		.wants_limits = limited || asks_for_limits(&config->os.resources),
	};
	struct survey_request survey = {profile, config, request->root,
					.rootless = request->rootless,
					.has_own_root = request->has_own_root};
	struct host_facts facts = {};

	if (cgroup_locate(arena, &where, &prepared->cgroup, err) < 0)
		return err->code;
	if (request->is_tightened)
		return 0;
	if (limited)
		cgroup_parent_limits(&prepared->cgroup, &survey.parent_millicpus,
				     &survey.parent_memory);
	return host_survey(arena, &survey, &facts, err)
		       ?: tighten_config(arena, profile, &facts, config, &prepared->changes, err);
}

/* Read-only: a socket still takes messages, and the workload can leave nothing in our folder. */
static void add_notify_socket(struct arena *arena, const struct create_request *request,
			      struct oci_config *config)
{
	static const char *options[] = {"bind", "ro", "nosuid", "nodev", "noexec"};

	*array_push(arena, &config->mounts) = (struct oci_mount){
		.destination = NOTIFY_MOUNT,
		.type = "bind",
		.source = arena_printf(arena, "%s/%s/" NOTIFY_FOLDER,
				       path_resolve(arena, request->root) ?: request->root,
				       request->id),
		.options = {options, COUNT_OF(options)},
	};
	if (config->process)
		environment_set(arena, &config->process->env,
				arena_printf(arena, "NOTIFY_SOCKET=" NOTIFY_MOUNT "/%s",
					     path_last(NOTIFY_PATH)));
}

uint64_t container_grantable_capabilities(const struct oci_config *config)
{
	return config_namespace(config, NAMESPACE_USER) ? credentials_all()
							: credentials_grantable();
}

static int plan(struct arena *arena, struct prepared_container *prepared, struct error *err)
{
	const struct create_request *request = &prepared->request;
	const struct oci_config *config = prepared->config;
	const struct tier *tier = tiers[request->profile->isolation];
	const struct plan_options options = {
		.id = request->id,
		.rootless = request->rootless,
		.no_pivot = request->no_pivot,
		.no_new_keyring = request->no_new_keyring,
		.grantable_capabilities = container_grantable_capabilities(config),
		.tier = tier,
		.tier_program = tier->program ? program_find(arena, tier->program) : NULL,
	};

	if (geteuid() != 0 && !config_namespace(config, NAMESPACE_USER))
		return refuse(
			err,
			"without root, a container needs a user namespace; see `runcage spec --rootless`");
	return labels_check(config->process, config->os.mount_label, err)
		       ?: plan_container(arena, config, request->profile, &options, &prepared->plan,
					 err);
}

int container_prepare(struct arena *arena, const struct create_request *request,
		      struct prepared_container *prepared, struct error *err)
{
	const char *given = text_is_empty(request->bundle) ? "." : request->bundle;

	*prepared = (struct prepared_container){
		*request, request->config ?: arena_new(arena, struct oci_config)};
	if (container_check_id(request->id, err) < 0)
		return err->code;
	const char *bundle = prepared->request.bundle = path_resolve(arena, given);
	if (!bundle)
		return fail(err, -errno, "find the bundle %s", given);
	if ((!request->config && config_from_bundle(arena, bundle, prepared->config, err) < 0) ||
	    anchor_paths(arena, bundle, prepared->config, err) < 0 ||
	    tighten(arena, prepared, err) < 0)
		return err->code;
	if (request->adjust)
		request->adjust(arena, prepared->config, request->context);
	if (request->notify)
		add_notify_socket(arena, request, prepared->config);
	if (container_has_egress(request->id, prepared->config, request->profile)) {
		if (secrets_check_config(request->profile, prepared->config, err) < 0)
			return err->code;
		name_files_redirect(arena, request->root, request->id, prepared->config,
				    request->profile, &prepared->name_files);
	}
	return check_paths(prepared, err) ?: user_namespace_provide(arena, prepared, err) ?: plan(arena, prepared, err);
}
