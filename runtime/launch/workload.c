/* The last steps of the child: it gives up all that the workload may not have, and executes it. */
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "hooks/run.h"
#include "runtime/launch/child.h"
#include "runtime/linux/attributes.h"
#include "runtime/linux/credentials.h"

struct workload {
	string_list env;
	const char *path;
	bool in_directory;
};

static string_list make_environment(const struct child *child, int root)
{
	const struct process_plan *process = &child->plan->process;
	struct arena *arena = child->arena;
	string_list env = process->environment;
	const struct launch_io *io = child->launch->io;

	if (text_is_empty(environment_get(&env, "HOME"))) {
		const char *home = passwd_home(arena, root, "/etc/passwd", process->oci->user.uid);
		environment_set(arena, &env, arena_printf(arena, "HOME=%s", home));
	}
	if (io->listen_fds > 0) {
		environment_set(arena, &env, arena_printf(arena, "LISTEN_FDS=%d", io->listen_fds));
		environment_set(arena, &env, arena_printf(arena, "LISTEN_PID=%d", getpid()));
	}
	if (io->listen_names)
		environment_set(arena, &env,
				arena_printf(arena, "LISTEN_FDNAMES=%s", io->listen_names));
	return env;
}

/* Through no magic link, so that /proc/self/fd/N cannot lead out of the root. */
static int enter_directory(const char *path)
{
	auto_close int directory =
		open_resolving(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_MAGICLINKS);
	char inside[PATH_MAX];

	if (directory < 0 || fchdir(directory) < 0)
		return directory < 0 ? directory : or_errno(-1);
	/* libc fails for a folder that the root does not reach. */
	return getcwd(inside, sizeof(inside)) ? 0 : or_errno(-1);
}

static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return or_errno(-1);
	if (!S_ISREG(status.st_mode) || !(status.st_mode & 0111))
		return -EACCES;
	/* A filter may refuse the question, and then execve() has the last word. */
	return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0 && errno == EACCES ? -EACCES : 0;
}

/* Engines read these messages to choose between the exit statuses 126 and 127. */
static int find_program(struct arena *arena, const char *name, struct workload *workload,
			struct error *err)
{
	char *folders = arena_string(arena, environment_get(&workload->env, "PATH") ?: SYSTEM_PATH);

	if (strchr(name, '/')) {
		int result = check_executable(name);
		workload->path = name;
		if (result == -ENOENT || result == -EACCES)
			return fail_saying(err, result, "exec: \"%s\": %s", name,
					   result == -ENOENT ? "no such file or directory"
							     : "permission denied");
		return result < 0 ? fail(err, result, "exec: \"%s\"", name) : 0;
	}
	for (const char *folder; (folder = strsep(&folders, ":"));) {
		workload->path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);
		if (check_executable(workload->path) == 0)
			return 0;
	}
	return fail_saying(err, -ENOENT, "exec: \"%s\": executable file not found in $PATH", name);
}

static int hand_over_listener(struct child *child, int listener, struct error *err)
{
	int must_send = channel_ask(child->channel, MESSAGE_LISTENER, listener, err);

	/* The parent would rather take it, since the filter may hold up a sendmsg(). */
	return must_send <= 0 ? must_send : child_hand_over(child, MESSAGE_LISTENER, listener, err);
}

static int install_allowlist(struct child *child, struct error *err)
{
	auto_close int listener = -1;

	if (filter_install(&child->allowlist, &listener, err) < 0)
		return err->code;
	if (listener < 0)
		return 0;
	if (child->plan->reports_activity)
		return hand_over_listener(child, listener, err);
	enum message_type type =
		child->launch->io->reports_denials ? MESSAGE_DENIALS : MESSAGE_CHMOD_HELPER;
	return child_hand_over(child, type, listener, err);
}

static int install_filters(struct child *child, struct error *err)
{
	int listener = -1;

	if (child->allowlist.instructions && install_allowlist(child, err) < 0)
		return err->code;
	if (child->config_filter.instructions &&
	    filter_install(&child->config_filter, &listener, err) < 0)
		return err->code;
	/* It stays open until the exec, as the filter may hold up a close() too. */
	return listener >= 0 ? hand_over_listener(child, listener, err) : 0;
}

static void exit_on(int signal)
{
	_exit(128 + signal);
}

/* The kernel drops a signal that an init does not handle. The exec undoes this. */
static void let_signals_end_the_wait(void)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

	for_each_in_array(number, signals)
		sigaction(*number, &(struct sigaction){.sa_handler = exit_on}, NULL);
}

static int prepare(struct child *child, struct workload *workload, struct error *err)
{
	const struct plan *plan = child->plan;
	const struct oci_process *process = plan->process.oci;
	int root = open_at(AT_FDCWD, "/", O_PATH | O_DIRECTORY);

	if (root < 0)
		return fail(err, root, "open the container's root");
	workload->env = make_environment(child, root);
	if ((plan->keyring &&
	     keyring_join(child->proc, plan->keyring, process->selinux_label, err) < 0) ||
	    labels_apply(child->proc, process, err) < 0 || child_settle_descriptors(child, err) < 0)
		return err->code;
	/* Tried both as root and as the user: either may be the one that has the permission. */
	workload->in_directory = enter_directory(process->cwd) == 0;
	umask(process->user.umask.set ? process->user.umask.value : 0022);
	process_reset_signals();
	if (!child->target)
		let_signals_end_the_wait();
	return attributes_apply(plan, err);
}

static int lock_down(struct child *child, struct workload *workload, struct error *err)
{
	const struct oci_process *process = child->plan->process.oci;

	/* Without no-new-privileges, setting a filter takes CAP_SYS_ADMIN, so it comes first. */
	if (process->no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail(err, -errno, "apply process.noNewPrivileges");
	if (!process->no_new_privileges && install_filters(child, err) < 0)
		return err->code;
	/* New ids can make it dumpable, and then only its capabilities keep a tracer away. */
	if (credentials_take_ids(&child->plan->process, child->plan->rootless, err) < 0 ||
	    child_conceal(child, err) < 0 ||
	    credentials_take_capabilities(&child->plan->process, err) < 0)
		return err->code;

	int result = workload->in_directory ? 0 : enter_directory(process->cwd);
	if (result < 0)
		return fail(err, result, "change to process.cwd %s", process->cwd);
	if (find_program(child->arena, process->args.items[0], workload, err) < 0)
		return err->code;
	/* A change of ids clears this. A parent that died before shows at the next message. */
	if (child->launch->io->dies_with_parent && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return fail(err, -errno, "tie the process to its parent");
	return process->no_new_privileges ? install_filters(child, err) : 0;
}

static int wait_for_start(struct child *child, const string_list *env, struct error *err)
{
	const struct launch_callbacks *callbacks = &child->launch->callbacks;
	const struct oci_hooks *hooks = &child->plan->config->hooks;

	child->channel = -1;
	if (gate_wait(&child->gate, err) < 0)
		return err->code;
	if (hooks->of[HOOK_START_CONTAINER].count == 0)
		return 0;
	const struct json *state = callbacks->state(callbacks->context, getpid(), true);
	return hooks_run(hooks, &(struct hook_call){HOOK_START_CONTAINER, state, NULL, env}, err);
}

/* A config with no process only holds its namespaces open. */
static int hold_namespaces(struct child *child, struct error *err)
{
	process_reset_signals();
	let_signals_end_the_wait();
	if (child_settle_descriptors(child, err) < 0 ||
	    channel_ask(child->channel, MESSAGE_READY, 0, err) < 0)
		return err->code;
	child->channel = -1;
	return gate_wait(&child->gate, err) ?: refuse(err, "config.json has no process to start");
}

int child_become_workload(struct child *child, struct error *err)
{
	struct workload workload = {};

	if (!child->plan->process.oci)
		return hold_namespaces(child, err);
	if (prepare(child, &workload, err) < 0)
		return err->code;
	char **args = string_list_vector(child->arena, &child->plan->process.oci->args);
	char **env = string_list_vector(child->arena, &workload.env);

	if (lock_down(child, &workload, err) < 0 ||
	    channel_ask(child->channel, MESSAGE_READY, 0, err) < 0 ||
	    (!child->target && wait_for_start(child, &workload.env, err) < 0) ||
	    (child->before_exec && child->before_exec(child, err) < 0))
		return err->code;
	execve(workload.path, args, env);
	return fail_saying(err, -ENOEXEC, "exec %s: %s", workload.path, strerror(errno));
}
