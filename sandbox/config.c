#include "sandbox/config.h"

#include "base/path.h"
#include "sandbox/root/own.h"
#include "sandbox/root/programs.h"
#include "sandbox/user.h"
#include "spec/host_facts.h"

static const enum oci_namespace_type own_namespaces[] = {
	NAMESPACE_PID, NAMESPACE_MOUNT,	  NAMESPACE_IPC,
	NAMESPACE_UTS, NAMESPACE_NETWORK, NAMESPACE_CGROUP,
};

struct preparing {
	struct arena *arena;
	const struct sandbox_request *request;
	struct prepared_sandbox *sandbox;
	struct create_request create;
	/* Without an id if there is none. */
	struct image image;
	struct image_account account;
	struct added_account added;
	struct sandbox_mounts *mounts;
};

static int add_variables(struct arena *arena, const string_list *entries, const char *source,
			 struct oci_process *process, struct error *err)
{
	for_each(entry, *entries) {
		if (!strchr(*entry, '=') || **entry == '=')
			return refuse(err, "%s: \"%s\" is not NAME=VALUE", source, *entry);
		/* The plan keeps the last value of a name. */
		*array_push(arena, &process->env) = *entry;
	}
	return 0;
}

static int make_environment(const struct preparing *preparing, struct oci_process *process,
			    struct error *err)
{
	const struct sandbox_options *options = preparing->request->options;
	const struct image_account *account = &preparing->account;
	struct arena *arena = preparing->arena;
	string_list *env = &process->env;

	/* First, for whoever adds to it. */
	*array_push(arena, env) = "PATH=" SYSTEM_PATH;
	*array_push(arena, env) = arena_printf(arena, "HOME=%s", account->home ?: "/");
	if (account->name) {
		*array_push(arena, env) = arena_printf(arena, "USER=%s", account->name);
		*array_push(arena, env) = arena_printf(arena, "LOGNAME=%s", account->name);
	}
	*array_push(arena, env) = "LANG=C.UTF-8";
	if (options->tty)
		*array_push(arena, env) = "TERM=xterm-256color";
	return add_variables(arena, &preparing->image.env, "the image's Env", process, err)
		       ?: add_variables(arena, &options->env, "--env", process, err);
}

static int make_config(struct preparing *preparing, struct error *err)
{
	struct arena *arena = preparing->arena;
	struct oci_config *config = preparing->create.config;
	struct oci_process *process = arena_new(arena, struct oci_process);
	const char *folder = path_clean(arena, preparing->image.working_folder ?: "/");

	if (text_is(folder, "/") && preparing->added.account.home)
		folder = path_clean(arena, preparing->added.account.home);
	if (path_is_kernels(folder) || path_is_within(folder, SANDBOX_INIT))
		return refuse(err, "the image's WorkingDir %s is the sandbox's own", folder);
	*config = (struct oci_config){
		.oci_version = OCI_VERSION,
		.process = process,
		.root.readonly = preparing->create.profile->readonly_root,
		.hostname = SANDBOX_HOST_NAME,
	};
	for_each_in_array(type, own_namespaces)
		*array_push(arena, &config->os.namespaces) = (struct oci_namespace){*type};
	*process = (struct oci_process){
		/* Each call looks for changes there, which all of a root is too large for. */
		.cwd = text_is(folder, "/") ? SANDBOX_WORKSPACE : folder,
		.capabilities = arena_new(arena, struct oci_capabilities),
		.no_new_privileges = true,
	};
	*array_push(arena, &process->args) = SANDBOX_INIT;
	for_each(word, preparing->request->command)
		*array_push(arena, &process->args) = *word;
	*array_push(arena, &process->rlimits) = (struct oci_rlimit){"RLIMIT_CORE", 0, 0};
	if (make_environment(preparing, process, err) < 0)
		return err->code;
	if (environment_get(&process->env, IMAGE_VARIABLE))
		return refuse(err, "the variable " IMAGE_VARIABLE " is runcage's own");
	if (preparing->image.id)
		*array_push(arena, &process->env) =
			arena_printf(arena, IMAGE_VARIABLE "=%s", process->cwd);
	return 0;
}

static int make_root(struct preparing *preparing, struct error *err)
{
	const struct sandbox_options *options = preparing->request->options;
	struct create_request *create = &preparing->create;
	struct sandbox_mounts *mounts = preparing->mounts;
	struct sandbox_root *shared = &preparing->sandbox->root;
	struct arena *arena = preparing->arena;
	const char *rootfs = options->rootfs ? path_resolve(arena, options->rootfs) : NULL;
	struct own_root own = {&preparing->image, .account = preparing->account,
			       .added = preparing->added};

	if (options->rootfs && !rootfs)
		return fail(err, -errno, "--rootfs %s", options->rootfs);
	if (text_is(rootfs, "/"))
		return refuse(err, "--rootfs: / is the whole host; without the option a sandbox "
				   "has the host's programs");
	if (!sandbox_has_own_root(options)) {
		if (sandbox_root_open(arena, create->root, rootfs, options->account,
				      &mounts->points, shared, err) < 0)
			return err->code;
		create->bundle = create->config->root.path = shared->path;
		mounts->binds = shared->binds;
		return 0;
	}
	if ((!options->image && root_layout_make(arena, rootfs, options->account, &mounts->points,
						 &own.layout, err) < 0) ||
	    own_root_make(arena, preparing->request, &own, create, preparing->sandbox, err) < 0)
		return err->code;
	mounts->binds = shared->binds = own.layout.binds;
	mounts->root = config_root_mount(create->config);
	return 0;
}

static int prepare(struct preparing *preparing, struct error *err)
{
	const struct sandbox_request *request = preparing->request;
	const struct sandbox_options *options = request->options;
	struct create_request *create = &preparing->create;
	struct call_limits *limits = &preparing->sandbox->limits;
	struct sandbox_mounts *mounts = preparing->mounts;
	struct arena *arena = preparing->arena;
	struct image *image = &preparing->image;

	if (container_check_id(create->id, err) < 0 ||
	    sandbox_options_settle(arena, options, request->profile, create->profile, limits, err) <
		    0)
		return err->code;
	if (options->image &&
	    image_open(arena, options->image, request->progress > 0 ? request->progress : -1, image,
		       err) < 0)
		return err->code;
	if (account_add(arena, options->account, image, &preparing->added, err) < 0 ||
	    sandbox_user_find(arena, options, image, &preparing->added, &preparing->account, err) <
		    0 ||
	    make_config(preparing, err) < 0 ||
	    sandbox_user_apply(arena, options, image, &preparing->account, create, err) < 0 ||
	    sandbox_mounts_list(arena, options, create, limits->disk, mounts, err) < 0 ||
	    make_root(preparing, err) < 0)
		return err->code;
	create->config->process->env.items[0] =
		arena_printf(arena, "PATH=%s", sandbox_search_path(arena, mounts));
	create->config->mounts = mounts->standard;
	return container_prepare(arena, create, &preparing->sandbox->container, err);
}

int sandbox_prepare(struct arena *arena, const struct sandbox_request *request,
		    struct prepared_sandbox *sandbox, struct error *err)
{
	struct preparing preparing = {arena,	request,
				      sandbox,	request->create,
				      NO_IMAGE, .mounts = arena_new(arena, struct sandbox_mounts)};
	struct create_request *create = &preparing.create;

	create->has_door = true;
	/* Once the inputs are in, so that what is shown is what runs. */
	create->own_approval = true;
	create->config = arena_new(arena, struct oci_config);
	create->profile = arena_new(arena, struct profile);
	create->adjust = sandbox_mounts_add_own;
	create->context = preparing.mounts;
	int result = prepare(&preparing, err);
	if (result < 0)
		leases_return(&create->leases, &(struct error){});
	image_close(&preparing.image);
	return result;
}
