#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/privilege.h"
#include "sandbox/janitor.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/eval.h"
#include "sandbox/session/host_name.h"

/* The init, the process that attends a command, and the command. */
#define MIN_PIDS 3

int session_prepare(struct arena *arena, const struct sandbox_request *request,
		    const struct session_options *options, struct prepared_sandbox *sandbox,
		    struct error *err)
{
	struct sandbox_request own = *request;
	struct workspace_input input;

	if (options->sandbox.tty)
		return refuse(err, "--tty: a session has no terminal; use `runcage exec --tty`");
	if (options->sandbox.pids.value && options->sandbox.pids.value < MIN_PIDS)
		return refuse(err, "--pids: a session needs at least %d to run a command",
			      MIN_PIDS);
	for_each(text, options->sandbox.inputs)
		if (workspace_parse_input(arena, *text, &input, err) < 0)
			return err->code;
	/* Once the inputs are in, so that what is shown is what runs. */
	own.create.own_approval = true;
	return sandbox_prepare(arena, &own, sandbox, err);
}

static int settle(struct arena *arena, const struct prepared_sandbox *sandbox,
		  const struct session_options *options, struct session_settings *settings,
		  struct error *err)
{
	const char *output = options->sandbox.output;

	*settings = (struct session_settings){
		.version = SESSION_VERSION,
		.python = options->python || options->preload,
		.preload = options->preload,
		.idle_pause_ms = options->idle_pause.value,
		.lifetime_ms = options->lifetime.value,
		.limits = sandbox->limits,
		.max_output = options->sandbox.max_output,
	};
	if (!output)
		return 0;
	int result = make_directories(output, 0755) ?: or_errno(access(output, W_OK));
	if (result == 0 && !(settings->output = path_resolve(arena, output)))
		result = -errno;
	return result < 0 ? fail(err, result, "--output %s", output) : 0;
}

static int put_inputs(const struct session *session, const string_list *inputs, struct error *err)
{
	const struct container *container = &session->container;
	struct workspace_input input;

	for_each(text, *inputs)
		if (workspace_parse_input(container->arena, *text, &input, err) < 0 ||
		    session_put(session, input.path, input.name, err) < 0)
			return err->code;
	return 0;
}

static int bring_up(struct session *session, const struct session_options *options,
		    struct error *err)
{
	struct container *container = &session->container;
	const struct approval approval = {"start", .command = &(string_list){},
					  .code = options->preload};
	auto_janitor struct janitor janitor = {-1};

	if (janitor_start(container->root, container->id, &janitor, err) < 0)
		return err->code;
	/* As its copies will. Only root can make those. */
	if (caller_is_host_root())
		session_learn_host_name(container);
	if (session_settings_write(container, &session->settings, err) < 0 ||
	    put_inputs(session, &options->sandbox.inputs, err) < 0 ||
	    container_start(container, err) < 0 || session_approve(container, approval, err) < 0 ||
	    container_lock(container, LOCK_SHARED, err) < 0)
		return err->code;
	return session->settings.python ? session_start_interpreter(session, err) : 0;
}

int session_start(struct arena *arena, const struct prepared_sandbox *sandbox,
		  const struct session_options *options, struct session *session, struct error *err)
{
	if (settle(arena, sandbox, options, &session->settings, err) < 0 ||
	    create_without_streams(arena, &sandbox->container, &session->container, err) < 0)
		return err->code;
	if (bring_up(session, options, err) == 0)
		return 0;
	container_abandon(&session->container);
	return err->code;
}

int session_open(struct arena *arena, const struct sandbox_request *request,
		 const struct session_options *options, const char *criu, struct error *err)
{
	auto_prepared_sandbox struct prepared_sandbox sandbox = NO_PREPARED_SANDBOX;
	auto_session struct session session = NO_SESSION;

	if (session_prepare(arena, request, options, &sandbox, err) < 0 ||
	    session_start(arena, &sandbox, options, &session, err) < 0)
		return err->code;
	if (container_set_timers(&session.container, session_timers(&session.settings, criu),
				 err) == 0)
		return 0;
	container_abandon(&session.container);
	return err->code;
}

/* What an `open` or a `fork` leaves that is killed along with its guard. */
static bool is_half_made(struct container *container)
{
	struct error ignored;

	if (container_lock(container, UNLOCKED, &ignored) < 0 || container->record.init.pid == 0)
		return true;
	const struct oci_process *process =
		container_read_config(container, &ignored) == 0 ? container->config->process : NULL;
	return process && process->args.count == 1 && text_is(process->args.items[0], SANDBOX_INIT);
}

int session_close(struct arena *arena, const struct session_address *address, struct error *err)
{
	auto_container struct container container = NO_CONTAINER;

	if (container_open_folder(arena, address->root, address->id, &container, err) < 0)
		return err->code;
	if (faccessat(container.dir, SESSION_FILE, F_OK, 0) < 0 && !is_half_made(&container))
		return refuse(err, "container %s is not a session; use `runcage delete`",
			      address->id);
	return container_delete(address->root, address->id, true, err);
}
