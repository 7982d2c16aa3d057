/* What comes before a call: its options are checked, and an approver is shown what would run. */
#include "base/path.h"
#include "sandbox/call/level.h"
#include "sandbox/session/interpreter.h"
#include "sandbox/session/use.h"
#include "sandbox/user.h"

#define LOOKUP_WITHIN_MS 60000
#define MAX_LOOKUP_BYTES 8192

static int check_options(const struct call *call, struct error *err)
{
	const char *user = call->user, *colon = user ? strchr(user, ':') : NULL;

	if (call->folder && !*call->folder)
		return refuse(err, "--cwd needs a folder");
	if (user && (!*user || colon == user || (colon && (!colon[1] || strchr(colon + 1, ':')))))
		return refuse(err, "--user: \"%s\" is not NAME or UID[:GID]", user);
	for_each(entry, call->variables)
		if (!strchr(*entry, '=') || **entry == '=')
			return refuse(err, "--env: \"%s\" is not NAME=VALUE", *entry);
	return interpreter_check_name("--interpreter", call->interpreter, err)
		       ?: interpreter_check_name("--kernel", call->kernel, err);
}

/* The first that an earlier init would not know, or NULL. */
static const char *newer_option(const struct call *call)
{
	if (!call->command.count)
		return NULL;
	if (call->is_detached || call->has_terminal)
		return call->is_detached ? "--detach" : "--tty";
	if (call->folder || call->user)
		return call->folder ? "--cwd" : "--user";
	return call->variables.count ? "--env" : NULL;
}

/* So that what is approved is what runs, whatever /etc/passwd has come to say by then. */
static int settle_user(struct guest *guest, struct request_options *options, struct oci_user *user,
		       struct error *err)
{
	struct arena *arena = guest->container->arena;
	const struct call call = {.user = options->user, .streams = {-1, -1, -1}};
	string_list variables = {};
	struct verdict verdict;

	if (guest_ask(guest, &call, REQUEST_USER, 0, &(struct request_options){.user = call.user},
		      &verdict, err) < 0)
		return err->code;
	if (guest->outcome.kind != OUTCOME_READY)
		return fail_saying(err, -EIO, "look up --user %s: %s", call.user,
				   verdict_explanation(arena, &verdict) ?: "no answer");
	const struct captured *said = &verdict.output[0];
	for (size_t at = 0; at < said->size; at += strlen(said->text + at) + 1) {
		const char *entry = said->text + at;
		if (text_after(entry, "HOME=") || text_after(entry, "USER=") ||
		    text_after(entry, "LOGNAME="))
			variables_set(arena, &variables, entry);
	}
	for_each(entry, options->variables)
		variables_set(arena, &variables, *entry);
	*user = (struct oci_user){.uid = guest->outcome.ids[0], .gid = guest->outcome.ids[1]};
	options->user = arena_printf(arena, "%u:%u", user->uid, user->gid);
	options->variables = variables;
	return 0;
}

static struct oci_process *describe(const struct container *container,
				    const struct request_options *options, struct oci_user user)
{
	struct arena *arena = container->arena;
	struct oci_process *process = arena_new(arena, struct oci_process);

	*process = *container->config->process;
	process->user = user;
	process->args = options->command;
	if (options->folder)
		process->cwd = path_absolute(arena, process->cwd, options->folder);
	process->env = (string_list){};
	for_each(entry, container->config->process->env)
		if (!text_after(*entry, USER_VARIABLE "=") &&
		    !text_after(*entry, IMAGE_VARIABLE "="))
			variables_set(arena, &process->env, *entry);
	for_each(entry, options->variables)
		variables_set(arena, &process->env, *entry);
	return process;
}

static int consult_guest(struct session *session, const struct call *call,
			 struct request_options *options, struct oci_user *user, struct error *err)
{
	const struct call_limits limits = {LOOKUP_WITHIN_MS, .output = MAX_LOOKUP_BYTES};
	auto_guest struct guest guest = NO_GUEST;

	if (guest_open(&guest, &session->container, limits, err) < 0 ||
	    guest_require(&guest, LEVEL_JOBS, newer_option(call), err) < 0)
		return err->code;
	return call->user && profile_has_approver(session->container.profile)
		       ? settle_user(&guest, options, user, err)
		       : 0;
}

int session_admit(struct arena *arena, const struct session_address *address,
		  const struct call *call, struct session *session, struct request_options *options,
		  struct error *err)
{
	const struct container *container = &session->container;
	struct approval approval = {call->command.count ? "exec" : "eval", .code = call->code};

	*options = (struct request_options){.folder = call->folder,
					    .user = call->user,
					    .variables = call->variables,
					    .command = call->command};
	if (check_options(call, err) < 0 ||
	    session_enter(arena, address, LOCK_SHARED, session, err) < 0)
		return err->code;
	struct oci_user user = sandbox_user_of(container->config);
	if (newer_option(call) && consult_guest(session, call, options, &user, err) < 0)
		return err->code;
	if (!profile_has_approver(container->profile))
		return 0;
	approval.process = describe(container, options, user);
	if (!call->command.count)
		approval.command = &container->config->process->args;
	return session_approve_call(session, address, LOCK_SHARED, approval, err);
}

int session_judge_refusal(const struct session *session, int result, struct verdict *verdict,
			  const struct error *err)
{
	const struct container *container = &session->container;

	if (result != -EACCES || !container->profile || !profile_has_approver(container->profile))
		return result;
	verdict_set_start_failure(verdict, EACCES, arena_string(container->arena, err->message));
	return 0;
}
