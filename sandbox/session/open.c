#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/credentials.h"
#include "sandbox/call/files.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/interpreter.h"
#include "sandbox/session/waiting.h"
#include "sandbox/snapshot/snapshot.h"

/* The init, the process that attends a command, and the command. */
#define MIN_PIDS 3
#define STAYS_OPEN "session %s stays open (`runcage delete --force` ends it)"

static int check_options(struct arena *arena, const struct session_options *options,
			 struct error *err)
{
	if (options->sandbox.tty)
		return refuse(err, "--tty: a session has no terminal; use `runcage exec --tty`");
	if (options->sandbox.pids.value && options->sandbox.pids.value < MIN_PIDS)
		return refuse(err, "--pids: a session needs at least %d to run a command",
			      MIN_PIDS);
	return interpreter_check_name("--kernel", options->kernel, err)
		       ?: inputs_parse(arena, &options->sandbox.inputs, &(input_list){}, err);
}

static int bring_up(struct session *session, struct guest *guest,
		    const struct session_options *options, const struct origin *origin,
		    struct error *err)
{
	struct container *container = &session->container;
	struct session_settings *settings = &session->settings;
	const char *output = options->sandbox.output;
	const struct approval approval = {"start", .command = &(string_list){},
					  .code = options->preload};
	auto_dismiss int guard = sandbox_guard(container->root, container->id, err);
	input_list inputs = {};

	if (guard < 0 || guest_open(guest, container, settings->limits, err) < 0 ||
	    guest_choose_output(guest, output, err) < 0)
		return err->code;
	if (output && !(settings->output = path_resolve(container->arena, output)))
		return fail(err, -errno, "--output %s", output);
	/* As its copies will. Only root can make those. */
	if (caller_is_host_root())
		session_learn_host_name(container);
	guest->is_absent = true;
	if (session_store(session, origin, err) < 0 ||
	    inputs_parse(container->arena, &options->sandbox.inputs, &inputs, err) < 0 ||
	    guest_put(guest, &inputs, err) < 0 || container_start(container, err) < 0 ||
	    session_approve(container, approval, err) < 0 ||
	    container_lock(container, LOCK_SHARED, err) < 0 ||
	    (settings->python && session_start_interpreter(session, err) < 0))
		return err->code;
	/* What is there now is no call's work. */
	guest->is_absent = false;
	int result = guest_get_changes(guest, NULL, err);
	session_store_reported(guest);
	return result;
}

static int start_anew(struct arena *arena, const struct sandbox_request *request,
		      const struct session_options *options, bool is_template,
		      struct session *session, struct error *err)
{
	auto_prepared_sandbox struct prepared_sandbox sandbox = NO_PREPARED_SANDBOX;
	const char *rootfs = options->sandbox.rootfs;
	struct origin origin = {arena_new(arena, struct profile),
				rootfs ? path_resolve(arena, rootfs) : NULL,
				.account = options->sandbox.account};
	bool has_interpreter = options->python || options->preload || options->kernel;
	struct guest guest = NO_GUEST;

	if (profile_load(arena, request->profile, origin.profile, err) < 0 ||
	    sandbox_prepare(arena, request, &sandbox, err) < 0)
		return err->code;
	if (is_template && clone_check_separable(sandbox.container.config, err) < 0) {
		leases_return(&sandbox.container.request.leases, &(struct error){});
		return err->code;
	}
	origin.binds = sandbox.root.binds;
	session->settings = (struct session_settings){
		.version = SESSION_VERSION,
		.python = has_interpreter,
		.kernel = options->kernel,
		.takes_wishes = has_interpreter,
		.preload = options->preload,
		.idle_pause_ms = options->idle_pause.value,
		.lifetime_ms = options->lifetime.value,
		.limits = sandbox.limits,
		.max_output = options->sandbox.max_output,
	};
	session_add_home(arena, &sandbox.container.request);
	if (sandbox_create(arena, &sandbox.container, (struct launch_io){}, &session->container,
			   NULL, err) < 0)
		return err->code;
	int result = bring_up(session, &guest, options, &origin, err);
	guest_close(&guest);
	if (result < 0)
		container_abandon(&session->container);
	return result;
}

int session_start(struct arena *arena, const struct sandbox_request *request,
		  const struct session_options *options, const char *criu, bool is_template,
		  struct session *session, struct error *err)
{
	const struct create_request *create = &request->create;

	if (check_options(arena, options, err) < 0 ||
	    session_check_unused(arena, create->root, create->id, err) < 0)
		return err->code;
	return options->snapshot ? snapshot_open(arena, request, options, criu, session, err)
				 : start_anew(arena, request, options, is_template, session, err);
}

int session_open(struct arena *arena, const struct sandbox_request *request,
		 const struct session_options *options, const char *criu, struct error *err)
{
	auto_session struct session session = NO_SESSION;

	return session_start(arena, request, options, criu, false, &session, err)
		       ?: session_establish(&session, criu, err);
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

static bool may_owe_files(struct container *container)
{
	struct session_settings settings;
	struct error ignored;

	if (container_lock(container, UNLOCKED, &ignored) < 0 || !container->record.has_door ||
	    session_settings_read(container, &settings, &ignored) < 0 || !settings.output)
		return false;
	enum container_status status = container_status(container);
	return status == STATUS_RUNNING || status == STATUS_PAUSED;
}

int session_close(struct arena *arena, const struct session_address *address,
		  struct file_report *report, struct error *err)
{
	auto_container struct container container = NO_CONTAINER;
	struct waiting_session waiting;

	if (session_find_waiting(arena, address->root, address->id, &waiting)) {
		const struct session_settings *settings = waiting.blueprint.session;
		if (!settings || !settings->output)
			return session_delete(arena, address->root, address->id, true, err);
		if (session_bring_back(arena, address, err) < 0)
			return fail_within(err, STAYS_OPEN, address->id);
	}
	if (container_open_folder(arena, address->root, address->id, &container, err) < 0)
		return err->code;
	if (faccessat(container.dir, SESSION_FILE, F_OK, 0) < 0 && !is_half_made(&container))
		return refuse(err, "container %s is not a session; use `runcage delete`",
			      address->id);
	if (may_owe_files(&container) && session_copy_changes(arena, address, report, err) < 0 &&
	    may_owe_files(&container))
		return fail_within(err, STAYS_OPEN, address->id);
	container_note_ending(&container, NULL, "the session was closed");
	return session_delete(arena, address->root, address->id, true, err);
}
