#include "sandbox/config.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/path.h"
#include "runtime/linux/credentials.h"
#include "sandbox/ids.h"
#include "sandbox/root/programs.h"

/* So that the cgroup's limit, which is reported, is reached before the rlimit. */
#define SPARE_TASKS 16

static const enum oci_namespace_type own_namespaces[] = {
	NAMESPACE_PID, NAMESPACE_MOUNT,	  NAMESPACE_IPC,
	NAMESPACE_UTS, NAMESPACE_NETWORK, NAMESPACE_CGROUP,
};

static int make_process(struct arena *arena, const struct sandbox_request *request,
			struct oci_process *process, struct error *err)
{
	*process = (struct oci_process){
		.user = {.uid = SANDBOX_UID, .gid = SANDBOX_UID},
		.cwd = SANDBOX_WORKSPACE,
		.capabilities = arena_new(arena, struct oci_capabilities),
		.no_new_privileges = true,
	};
	*array_push(arena, &process->args) = SANDBOX_INIT;
	for_each(word, request->command)
		*array_push(arena, &process->args) = *word;
	*array_push(arena, &process->rlimits) = (struct oci_rlimit){"RLIMIT_CORE", 0, 0};

	*array_push(arena, &process->env) = "PATH=" SYSTEM_PATH;
	*array_push(arena, &process->env) = "HOME=" SANDBOX_HOME;
	*array_push(arena, &process->env) = "USER=" SANDBOX_USER;
	*array_push(arena, &process->env) = "LOGNAME=" SANDBOX_USER;
	*array_push(arena, &process->env) = "LANG=C.UTF-8";
	if (request->options->tty)
		*array_push(arena, &process->env) = "TERM=xterm-256color";
	for_each(entry, request->options->env) {
		if (!strchr(*entry, '=') || **entry == '=')
			return refuse(err, "--env: \"%s\" is not NAME=VALUE", *entry);
		/* The plan keeps the last value of a name. */
		*array_push(arena, &process->env) = *entry;
	}
	return 0;
}

/* An ordinary user has one id to give, their own. */
static int add_user_namespace(struct arena *arena, const struct profile *profile,
			      struct oci_config *config, struct error *err)
{
	struct rlimit present;
	struct stat kernels;

	if (stat("/proc/sys/kernel", &kernels) == 0 && kernels.st_uid == geteuid())
		return refuse(err, "this user namespace maps the caller to the host's root, "
				   "which a sandbox never runs as");
	config_map_user(arena, config, SANDBOX_UID, geteuid(), getegid());
	/* It is counted for each user namespace, so it stops a fork storm even with no cgroup. */
	if (profile->limits.pids && getrlimit(RLIMIT_NPROC, &present) == 0) {
		uint64_t most = MIN(profile->limits.pids + SPARE_TASKS, present.rlim_max);
		*array_push(arena, &config->process->rlimits) =
			(struct oci_rlimit){"RLIMIT_NPROC", most, most};
	}
	return 0;
}

static int make_config(struct arena *arena, const struct sandbox_request *request,
		       struct create_request *create, struct error *err)
{
	struct oci_config *config = create->config;

	*config = (struct oci_config){
		.oci_version = OCI_VERSION,
		.process = arena_new(arena, struct oci_process),
		.root.readonly = true,
		.hostname = SANDBOX_HOST_NAME,
	};
	for_each_in_array(type, own_namespaces)
		*array_push(arena, &config->os.namespaces) = (struct oci_namespace){*type};
	if (make_process(arena, request, config->process, err) < 0)
		return err->code;
	return caller_is_host_root() ? sandbox_ids_lease(arena, create, SANDBOX_UID, 1, err)
				     : add_user_namespace(arena, create->profile, config, err);
}

static int open_root(struct arena *arena, const struct sandbox_request *request,
		     const struct sandbox_mounts *mounts, struct sandbox_root *root,
		     struct error *err)
{
	const char *given = request->options->rootfs;
	const char *rootfs = given ? path_resolve(arena, given) : NULL;

	if (given && !rootfs)
		return fail(err, -errno, "--rootfs %s", given);
	if (text_is(rootfs, "/"))
		return refuse(err, "--rootfs: / is the whole host; without the option a sandbox "
				   "has the host's programs");
	return sandbox_root_open(arena, request->create.root, rootfs, &mounts->points, root, err);
}

static int prepare(struct arena *arena, const struct sandbox_request *request,
		   struct create_request *create, struct prepared_sandbox *sandbox,
		   struct error *err)
{
	struct sandbox_mounts *mounts = arena_new(arena, struct sandbox_mounts);

	if (sandbox_options_settle(arena, request->options, request->profile, create->profile,
				   &sandbox->limits, err) < 0 ||
	    make_config(arena, request, create, err) < 0 ||
	    sandbox_mounts_list(arena, request->options, create, sandbox->limits.disk, mounts,
				err) < 0 ||
	    open_root(arena, request, mounts, &sandbox->root, err) < 0)
		return err->code;
	create->config->process->env.items[0] =
		arena_printf(arena, "PATH=%s", sandbox_search_path(arena, mounts));
	create->config->mounts = mounts->standard;
	mounts->binds = sandbox->root.binds;
	create->bundle = create->config->root.path = sandbox->root.path;
	create->adjust = sandbox_mounts_add_own;
	create->context = mounts;
	return container_prepare(arena, create, &sandbox->container, err);
}

int sandbox_prepare(struct arena *arena, const struct sandbox_request *request,
		    struct prepared_sandbox *sandbox, struct error *err)
{
	struct create_request create = request->create;

	create.has_door = true;
	/* Once the inputs are in, so that what is shown is what runs. */
	create.own_approval = true;
	create.config = arena_new(arena, struct oci_config);
	create.profile = arena_new(arena, struct profile);
	int result = prepare(arena, request, &create, sandbox, err);
	if (result < 0)
		leases_return(&create.leases, &(struct error){});
	return result;
}
