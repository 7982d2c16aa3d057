/* What a caller does in a session: calls, and files in and out. Each enters it, and leaves. */
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/credentials.h"
#include "sandbox/call/files.h"
#include "sandbox/call/level.h"
#include "sandbox/root/root.h"
#include "sandbox/session/interpreter.h"
#include "sandbox/session/use.h"

#define REPORTED_FILE "reported"

/* A copy of a session starts with none. */
static int64_t read_reported(const struct container *container)
{
	char text[24];

	return read_value_at(container->dir, REPORTED_FILE, text, sizeof(text)) < 0
		       ? 0
		       : strtoll(text, NULL, 10);
}

/* In place and at one width, which costs a call least. */
void session_store_reported(const struct guest *guest)
{
	const struct container *container = guest->container;

	if (!container || !container->record.has_door ||
	    guest->reported <= read_reported(container))
		return;
	auto_close int file = open_at(container->dir, REPORTED_FILE, O_WRONLY | O_CREAT);
	dprintf(file, "%19" PRId64, guest->reported);
}

static struct call_limits limits_for(const struct session_settings *settings,
				     const struct call *call)
{
	optional_u64 output = call->max_output.set ? call->max_output : settings->max_output;
	struct call_limits limits = settings->limits;

	if (call->timeout.set)
		limits.timeout_ms = call->timeout.value;
	if (call->cpu_time.set)
		limits.cpu_time_ms = call->cpu_time.value;
	if (call->max_files.set)
		limits.max_files = call->max_files;
	limits.output = output.set ? output.value : call->streams[1] < 0 ? DEFAULT_JSON_OUTPUT : 0;
	return limits;
}

/*
 * A listener would not survive CRIU, so this takes a tracepoint, and root. Attaching one can wait
 * for a grace period of the kernel's, which is longer than most cells take.
 */
static void try_to_trace_denials(struct guest *guest)
{
	struct error unseen;
	struct plan plan;

	if (caller_is_host_root() && !container_tier(guest->container)->has_own_kernel &&
	    container_replan(guest->container, &plan, &unseen) == 0)
		guest_trace_denials(guest, &plan, &unseen);
}

static int call_entered(struct session *session, struct guest *guest, const struct call *call,
			const struct request_options *options, struct verdict *verdict,
			struct error *err)
{
	const struct session_settings *settings = &session->settings;

	if (guest_open(guest, &session->container, limits_for(settings, call), err) < 0 ||
	    guest_choose_output(guest, settings->output, err) < 0)
		return err->code;
	guest->reported = read_reported(&session->container);
	if (!call->command.count)
		return session_run_cell(session, guest, call, verdict, err);
	if (call->is_detailed && !call->is_brief)
		try_to_trace_denials(guest);
	if (options->folder || options->user || options->variables.count)
		return guest_ask(guest, call, REQUEST_COMMAND, TRACKS_CHANGES, options, verdict,
				 err);
	return guest_run_command(guest, call, 0, verdict, err);
}

int session_call(struct arena *arena, const struct session_address *address,
		 const struct call *call, struct verdict *verdict, struct error *err)
{
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;
	struct request_options options;

	*verdict = (struct verdict){};
	int result = session_admit(arena, address, call, &session, &options, err);
	result = result < 0 ? session_judge_refusal(&session, result, verdict, err)
			    : call_entered(&session, &guest, call, &options, verdict, err);
	if (result < 0)
		return result;
	verdict->is_of_cell = !call->command.count;
	session_store_reported(&guest);
	guest_leave(&guest);
	session_leave(&session);
	return guest_deliver(&guest, call, verdict, err);
}

static int enter_for_files(struct arena *arena, const struct session_address *address,
			   struct session *session, struct guest *guest, struct error *err)
{
	if (session_enter(arena, address, LOCK_SHARED, session, err) < 0)
		return err->code;
	guest->reported = read_reported(&session->container);
	return guest_open(guest, &session->container, session->settings.limits, err);
}

static int require_own_workspace(const struct guest *guest, struct error *err)
{
	const struct oci_config *config = guest->container->config;
	const char *source = "folder";

	if (guest->meter.has_workspace)
		return 0;
	for_each(mount, config->mounts)
		if (path_is_within(config->process->cwd, mount->destination))
			source = mount->source;
	return refuse(err, "the workspace of session %s is the host's own %s", guest->container->id,
		      source);
}

/* Makes it relative to the workspace, which is itself ".", or leaves it absolute and elsewhere. */
static int settle_name(const struct guest *guest, const char **name, struct error *err)
{
	struct arena *arena = guest->container->arena;
	const char *top = path_clean(arena, guest->container->config->process->cwd);
	const char *clean = path_clean(arena, path_absolute(arena, top, *name));
	bool is_inside = path_is_within(clean, top);

	/* A workspace that is the root has all the links and mounts of one. */
	if (**name == '/' && (!is_inside || !top[1])) {
		*name = clean;
		return guest_require(guest, LEVEL_JOBS, "a name outside the working folder", err);
	}
	if (!**name || !is_inside)
		return refuse(err, "\"%s\" is not a name inside %s, nor an absolute one", *name,
			      top);
	*name = text_is(clean, top) ? "." : clean + strlen(top) + (top[1] != '\0');
	return require_own_workspace(guest, err);
}

/* A name in the workspace enters no mount, but an absolute one does. */
static int settle_source(const struct guest *guest, const char **name, struct error *err)
{
	const struct oci_config *config = guest->container->config;
	struct arena *arena = guest->container->arena;
	const char *top = config->process->cwd;

	if (settle_name(guest, name, err) < 0)
		return err->code;
	const char *path = path_absolute(arena, top, *name);
	for_each(mount, config->mounts) {
		if (**name == '/' || path_is_within(top, mount->destination) ||
		    !path_is_within(path, mount->destination))
			continue;
		*name = path;
		return guest_require(guest, LEVEL_JOBS, "a name in a --mount", err);
	}
	return 0;
}

static int put_input(struct arena *arena, const struct session_address *address, struct input input,
		     struct error *err)
{
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;

	return enter_for_files(arena, address, &session, &guest, err)
		       ?: settle_name(&guest, &input.name, err)
		       ?: guest_put(&guest, &(input_list){&input, 1}, err);
}

int session_put(struct arena *arena, const struct session_address *address, const char *path,
		const char *name, struct error *err)
{
	struct input input = {};
	struct stat about;

	if (access(path, F_OK) < 0)
		return fail(err, -errno, "read %s", path);
	if (input_parse(arena, path, &input, err) < 0)
		return err->code;
	if (!name)
		return put_input(arena, address, input, err);
	const struct input inside = {input.path, arena_printf(arena, "%s/%s", name, input.name)};
	bool is_file = stat(path, &about) == 0 && S_ISREG(about.st_mode);
	/* Or it would replace a link to a folder, such as /bin. In the workspace, none is followed.
	 */
	if (is_file && *name == '/' && !*path_last(name) &&
	    !path_is_within(path_clean(arena, name), SANDBOX_WORKSPACE))
		return put_input(arena, address, inside, err);
	input.name = name;
	int result = put_input(arena, address, input, err);
	return result == -EISDIR && is_file ? put_input(arena, address, inside, err) : result;
}

int session_put_stream(struct arena *arena, const struct session_address *address, int stream,
		       const char *name, struct error *err)
{
	return put_input(arena, address, (struct input){name, name, &stream}, err);
}

int session_get(struct arena *arena, const struct session_address *address, const char *name,
		const char *path, struct file_report *report, struct error *err)
{
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;

	return enter_for_files(arena, address, &session, &guest, err)
		       ?: settle_source(&guest, &name, err)
		       ?: guest_get(&guest, name, path, report, err);
}

int session_get_stream(struct arena *arena, const struct session_address *address, const char *name,
		       int stream, struct error *err)
{
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;

	return enter_for_files(arena, address, &session, &guest, err)
		       ?: settle_source(&guest, &name, err)
		       ?: guest_get_content(&guest, name, stream, err);
}

int session_copy_changes(struct arena *arena, const struct session_address *address,
			 struct file_report *report, struct error *err)
{
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;

	return enter_for_files(arena, address, &session, &guest, err)
		       ?: require_own_workspace(&guest, err)
		       ?: guest_choose_output(&guest, session.settings.output, err)
		       ?: guest_get_changes(&guest, report, err);
}

int session_open_file_tool(struct arena *arena, const struct session_address *address,
			   const char *user, struct session *session, struct error *err)
{
	auto_exchange struct exchange exchange = NO_EXCHANGE;
	auto_guest struct guest guest = NO_GUEST;
	auto_buffer struct buffer text = {};

	request_options_write(&(struct request_options){.user = user}, &text);
	if (enter_for_files(arena, address, session, &guest, err) < 0 ||
	    guest_require(&guest, LEVEL_JOB_CONTROL, "the file tool", err) < 0 ||
	    exchange_open(&exchange, &guest, (struct request){REQUEST_FILES}, &text, err) < 0)
		return err->code;
	return take_fd(&exchange.stream);
}
