#include "base/file.h"
#include "base/number.h"
#include "cli/foreground.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/monitor/monitor.h"

/* The freezer of cgroup v1 tells nobody of a change. */
#define THAW_POLL_US 50000

struct exec_options {
	struct attach_options attach;
	const char *process_file;
	const char *cwd;
	const char *user;
	const char *selinux_label;
	const char *apparmor_profile;
	string_list env;
	string_list additional_gids;
	string_list capabilities;
	string_list subgroups;
	bool terminal;
	bool no_new_privileges;
	bool ignore_paused;
};

static int parse_id(const char *option, const char *text, uint32_t *id, struct error *err)
{
	uint64_t number;

	if (parse_unsigned(text, UINT32_MAX - 1, &number) < 0)
		return refuse(err, "--%s: \"%s\" is not a numeric id", option, text);
	*id = number;
	return 0;
}

static int apply_user(struct arena *arena, const struct exec_options *options,
		      struct oci_user *user, struct error *err)
{
	if (!text_is_empty(options->user)) {
		char *gid = arena_string(arena, options->user), *uid = strsep(&gid, ":");
		if (parse_id("user", uid, &user->uid, err) < 0 ||
		    (gid && parse_id("user", gid, &user->gid, err) < 0))
			return err->code;
	}
	/* A copy, since the list is still the init's. */
	user->additional_gids.capacity = 0;
	for_each(gid, options->additional_gids)
		if (parse_id("additional-gids", *gid, array_push(arena, &user->additional_gids),
			     err) < 0)
			return err->code;
	return 0;
}

/* Never the inheritable set, through which a file's capabilities would be gained. */
static void add_capabilities(struct arena *arena, const string_list *names,
			     struct oci_process *process)
{
	struct oci_capabilities *sets = arena_new(arena, struct oci_capabilities);

	if (process->capabilities)
		*sets = *process->capabilities;
	process->capabilities = sets;
	string_list *lists[] = {&sets->bounding, &sets->effective, &sets->permitted,
				&sets->ambient};
	for_each_in_array(list, lists) {
		(*list)->capacity = 0;
		for_each(name, *names)
			*array_push(arena, *list) = *name;
	}
}

static int choose_process(const struct invocation *call, struct container *container,
			  struct oci_process *process, struct error *err)
{
	const struct exec_options *options = call->options;
	const char *file = options->process_file;
	struct json *root;

	if (!text_is_empty(file))
		return json_read_file(call->arena, AT_FDCWD, file, &root, err)
			       ?: process_from_json(call->arena, file, root, process, err);
	if (container_read_config(container, err) < 0)
		return err->code;
	if (call->arguments.count < 2)
		return refuse(err, "exec needs a command, or --process");
	*process = *(container->config->process ?: &(struct oci_process){.cwd = "/"});
	process->args = (string_list){call->arguments.items + 1, call->arguments.count - 1};
	process->terminal = options->terminal;
	process->no_new_privileges |= options->no_new_privileges;
	process->cwd = text_is_empty(options->cwd) ? process->cwd : options->cwd;
	process->selinux_label = options->selinux_label ?: process->selinux_label;
	process->apparmor_profile = options->apparmor_profile ?: process->apparmor_profile;
	process->env.capacity = 0;
	for_each(entry, options->env)
		*array_push(call->arena, &process->env) = *entry;
	add_capabilities(call->arena, &options->capabilities, process);
	return apply_user(call->arena, options, &process->user, err)
		       ?: process_check("", process, err);
}

/* Any other state is for container_exec() to judge. */
static bool is_frozen(const char *root, const char *id)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;

	return container_open(&arena, root, id, UNLOCKED, &container, &(struct error){}) == 0 &&
	       !container.record.hibernation.asleep &&
	       container_status(&container) == STATUS_PAUSED;
}

static int run_exec(const struct invocation *call, struct error *err)
{
	const struct exec_options *options = call->options;
	auto_container struct container container = NO_CONTAINER;
	auto_attachment struct attachment attachment = NO_ATTACHMENT;
	auto_process struct launched_process launched = NO_PROCESS;
	struct oci_process process = {};
	const struct exec_request request = {&process, options->subgroups};

	/* Before the process is made: cgroup v1 would not let it be killed while it is frozen. */
	while (options->ignore_paused && is_frozen(call->global->root, call->arguments.items[0]))
		usleep(THAW_POLL_US);
	if (open_named_container(call, LOCK_SHARED, &container, err) < 0 ||
	    choose_process(call, &container, &process, err) < 0 ||
	    attachment_open(&options->attach, process.terminal, &attachment, err) < 0 ||
	    container_exec(&container, &request, &attachment.io, &launched, err) < 0)
		return err->code;
	/* Somebody may be typing into it. */
	auto_close int awake = options->attach.detach ? -1 : container_keep_awake(&container);
	container_unlock(&container);
	if (attachment_announce(&attachment, &launched, "setns", err) < 0) {
		process_dismiss(&launched.pidfd);
		return err->code;
	}
	int status = options->attach.detach ? 0 : attachment_wait(&attachment, &launched, err);
	container_mark_used(&container);
	return status;
}

#define EXEC(kind, ...) OPTION(kind, struct exec_options, __VA_ARGS__)
static const struct option_spec exec_option_specs[] = {
	EXEC(TEXT, process_file, "process", 'p', "FILE", "take the process from this process.json"),
	EXEC(FLAG, terminal, "tty", 't', NULL, "give it a terminal"),
	EXEC(FLAG, attach.detach, "detach", 'd', NULL, "return once it has started"),
	EXEC(TEXT, cwd, "cwd", 0, "DIR", "its working directory"),
	EXEC(LIST, env, "env", 'e', "NAME=VALUE", "set a variable; repeatable"),
	EXEC(TEXT, user, "user", 'u', "UID[:GID]", "run it as this user"),
	EXEC(LIST, additional_gids, "additional-gids", 'g', "GID", "add a group; repeatable"),
	EXEC(LIST, capabilities, "cap", 'c', "NAME",
	     "add a capability, if the profile allows it; repeatable"),
	EXEC(FLAG, no_new_privileges, "no-new-privs", 0, NULL, "forbid new privileges"),
	EXEC(TEXT, selinux_label, "process-label", 0, "LABEL", "its SELinux label"),
	EXEC(TEXT, apparmor_profile, "apparmor", 0, "PROFILE", "its AppArmor profile"),
	EXEC(LIST, subgroups, "cgroup", 0, "[CONTROLLERS:]PATH",
	     "run it in a cgroup beneath the container's"),
	EXEC(FLAG, ignore_paused, "ignore-paused", 0, NULL,
	     "in a frozen container, wait for `resume`"),
	{},
};

const struct command exec_command = {
	.name = "exec",
	.arguments = "ID [COMMAND [ARGUMENT...]]",
	.summary = "Run another process in a container, under the container's profile",
	.details =
		"Options go before ID. The exit status is the command's own, or 255 if it cannot be run.",
	.options = exec_option_specs,
	.shared_options = attach_option_specs,
	.options_size = sizeof(struct exec_options),
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.options_end_after = 1,
	.failure_status = 255,
	.run = run_exec,
};
