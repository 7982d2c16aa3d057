/* runcage session: a sandbox that stays, and the calls on it. */
#include "cli/session.h"

#include "base/file.h"
#include "cli/call.h"
#include "cli/session_jobs.h"
#include "sandbox/session/use.h"

#define MAX_CODE_BYTES (16 << 20)

static int run_open(const struct invocation *call, struct error *err)
{
	struct sandbox_request request = sandbox_request_for(call);

	request.create.id = call->arguments.items[0];
	return check_beside_snapshot(call->arena, session_open_specs, call->options, err)
		       ?: session_open(call->arena, &request, call->options, call->global->criu,
				       err);
}

static int make_call(const struct invocation *invocation, struct call call, struct error *err)
{
	const struct session_address address = address_of(invocation);
	struct verdict verdict;
	struct own_call own;

	if (own_call_open(&own, call, err) < 0)
		return err->code;
	int result = session_call(invocation->arena, &address, &own.call, &verdict, err);
	own_call_close(&own);
	return result < 0 ? result
			  : show_verdict(invocation->arena, &verdict, call.is_detailed, err);
}

static int run_exec(const struct invocation *invocation, struct error *err)
{
	struct call call = *(const struct call *)invocation->options;

	call.command =
		(string_list){invocation->arguments.items + 1, invocation->arguments.count - 1};
	if (call.is_detached)
		return start_job(invocation, call, err);
	return make_call(invocation, call, err);
}

static int read_code(const struct invocation *call, struct buffer *code, struct error *err)
{
	if (call->arguments.count > 1) {
		buffer_add_text(code, call->arguments.items[1]);
		return 0;
	}
	int result = read_all(STDIN_FILENO, MAX_CODE_BYTES, code);
	if (result < 0)
		return fail(err, result, "read the code from standard input");
	/* An approver would be shown only what comes before it. */
	return strlen(buffer_text(code)) == code->size ? 0
						       : refuse(err, "the code holds a NUL byte");
}

static int run_eval(const struct invocation *invocation, struct error *err)
{
	struct call call = *(const struct call *)invocation->options;
	auto_buffer struct buffer code = {};

	if (read_code(invocation, &code, err) < 0)
		return err->code;
	call.code = buffer_text(&code);
	return make_call(invocation, call, err);
}

static int run_put(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);
	const char *const *words = call->arguments.items;
	const char *name = call->arguments.count > 2 ? words[2] : NULL;

	if (!text_is(words[1], "-"))
		return session_put(call->arena, &address, words[1], name, err);
	return name ? session_put_stream(call->arena, &address, STDIN_FILENO, name, err)
		    : refuse(err, "put: standard input needs a NAME");
}

static int run_get(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);
	const char *const *words = call->arguments.items;
	struct file_report report = {};
	int result =
		text_is(words[2], "-")
			? session_get_stream(call->arena, &address, words[1], STDOUT_FILENO, err)
			: session_get(call->arena, &address, words[1], words[2], &report, err);

	if (result == 0)
		warn_of_skipped(&report);
	return result;
}

static int run_close(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);
	struct file_report report = {};
	int result = session_close(call->arena, &address, &report, err);

	if (result == 0)
		warn_of_skipped(&report);
	return result;
}

#define CALL(kind, ...) OPTION(kind, struct call, __VA_ARGS__)
static const struct option_spec call_specs[] = {
	CALL(FLAG, is_detailed, "json", 0, NULL, "print one verdict instead of the output"),
	CALL(DURATION, timeout, "timeout", 0, "DURATION", "wall time (default: the session's)"),
	CALL(DURATION, cpu_time, "cpu-time", 0, "DURATION", "CPU time (default: the session's)"),
	CALL(SIZE, max_output, "max-output", 0, "SIZE", "output kept of each stream"),
	CALL(COUNT, max_files, "max-files", 0, "COUNT", "list at most this many files"),
	{},
};

static const struct option_spec eval_specs[] = {
	CALL(TEXT, interpreter, "interpreter", 0, "NAME",
	     "use this one, with variables of its own, and start it if it is new"),
	CALL(TEXT, kernel, "kernel", 0, "NAME", "use an interpreter on this Jupyter kernel"),
	{},
};

static const struct option_spec exec_specs[] = {
	CALL(TEXT, folder, "cwd", 'w', "DIR", "run it in this folder"),
	CALL(LIST, variables, "env", 'e', "NAME=VALUE", "set a variable"),
	CALL(TEXT, user, "user", 'u', "NAME|UID[:GID]", "run it as this user of the session's"),
	CALL(FLAG, has_terminal, "tty", 't', NULL, "give it a terminal"),
	CALL(FLAG, is_detached, "detach", 'd', NULL,
	     "leave it running as a job, and print its name"),
	{},
};

static const struct command *const subcommands[] = {
	&(const struct command){
		"open", "ID", "Start a sandbox that stays",
		"The limits on time and output count for each call; the others for the session.",
		session_open_specs, sandbox_option_specs, sizeof(struct session_options),
		TAKING(1, 1), .run = run_open},
	&(const struct command){"exec", "ID -- COMMAND [ARG...]", "Run a command in a session",
				.options = exec_specs, .shared_options = call_specs,
				.options_size = sizeof(struct call), TAKING(2, ANY_NUMBER),
				.options_end_after = 2, .run = run_exec},
	&session_jobs_command,
	&session_logs_command,
	&session_kill_command,
	&(const struct command){"eval", "ID [CODE]", "Run code like a notebook cell",
				"Without CODE, it is read from standard input.", eval_specs,
				call_specs, .options_size = sizeof(struct call), TAKING(1, 2),
				.run = run_eval},
	&session_interpreters_command,
	&session_reset_command,
	&(const struct command){
		"put", "ID HOST_PATH [NAME]", "Copy a file or folder into a session",
		"NAME is in the working folder, or absolute. A HOST_PATH of - is standard input.",
		TAKING(2, 3), .run = run_put},
	&(const struct command){
		"get", "ID NAME HOST_PATH", "Copy a file or folder out of a session",
		"NAME is in the working folder, or absolute. A HOST_PATH of - is standard output.",
		TAKING(3, 3), .run = run_get},
	&session_forward_command,
	&session_fork_command,
	&session_snapshot_command,
	&session_list_command,
	&(const struct command){"close", "ID", "End a session and delete it", TAKING(1, 1),
				.run = run_close},
	NULL,
};

const struct command session_command = {
	.name = "session",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "Keep a sandbox, its files and its Python variables between calls",
	.failure_status = EXIT_OWN_FAILURE,
	.subcommands = subcommands,
};
