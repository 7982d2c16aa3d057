/* runcage session: a sandbox that stays, and the calls on it. */
#include "cli/session.h"

#include "base/file.h"
#include "cli/output.h"
#include "runtime/linux/privilege.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/eval.h"

#define MAX_CODE_BYTES (16 << 20)

static struct session_address address_of(const struct invocation *call)
{
	return (struct session_address){call->global->root, call->arguments.items[0],
					call->global->criu};
}

static int enter(const struct invocation *call, enum container_lock lock, struct session *session,
		 struct error *err)
{
	const struct session_address address = address_of(call);

	return session_enter(call->arena, &address, lock, session, err);
}

static int approve(const struct invocation *call, enum container_lock lock, struct session *session,
		   struct approval approval, struct error *err)
{
	const struct session_address address = address_of(call);

	return session_approve_call(session, &address, lock, approval, err);
}

/* As in `sandbox`, a no is a command that could not be run. */
static int note_refusal(struct arena *arena, struct verdict *verdict, const struct error *err)
{
	if (err->code != -EACCES)
		return err->code;
	verdict_set_start_failure(verdict, EACCES, arena_string(arena, err->message));
	return 0;
}

static int run_open(const struct invocation *call, struct error *err)
{
	struct sandbox_request request = sandbox_request_for(call);

	request.create.id = call->arguments.items[0];
	return session_open(call->arena, &request, call->options, call->global->criu, err);
}

static int run_exec(const struct invocation *call, struct error *err)
{
	const string_list command = {call->arguments.items + 1, call->arguments.count - 1};
	const struct call_options *options = call->options;
	auto_session struct session session = NO_SESSION;

	if (enter(call, LOCK_SHARED, &session, err) < 0)
		return err->code;
	auto_exchange struct exchange exchange = exchange_for(&session, options);
	const struct approval approval = {"exec", .command = &command};
	if ((approve(call, LOCK_SHARED, &session, approval, err) < 0
		     ? note_refusal(call->arena, &exchange.verdict, err)
		     : session_exec(&exchange, &command, err)) < 0)
		return err->code;
	session_leave(&session);
	if (exchange_deliver(&exchange, err) < 0)
		return err->code;
	if (!options->json)
		sandbox_explain(call->arena, &exchange.verdict);
	else if (print_json(verdict_to_json(call->arena, &exchange.verdict), JSON_COMPACT, err) < 0)
		return err->code;
	return verdict_exit_status(&exchange.verdict);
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

/* As Python's own prompt would. */
static int show_cell(struct arena *arena, const struct verdict *verdict, const struct cell *cell,
		     struct error *err)
{
	const struct reply_text *result = &cell->reply.of[REPLY_RESULT];
	const struct reply_text *traceback = &cell->reply.of[REPLY_TRACEBACK];
	auto_buffer struct buffer line = {};

	(void)write_all(STDERR_FILENO, traceback->bytes, traceback->size);
	sandbox_explain(arena, verdict);
	if (cell->state_lost)
		warning("the interpreter has ended: its variables are lost, and the files are kept");
	if (!result->bytes)
		return 0;
	buffer_add(&line, result->bytes, result->size);
	buffer_add_text(&line, "\n");
	return print_text(&line, err);
}

static int run_eval(const struct invocation *call, struct error *err)
{
	const struct call_options *options = call->options;
	auto_session struct session session = NO_SESSION;
	auto_buffer struct buffer code = {};
	struct cell cell = {};

	if (read_code(call, &code, err) < 0 || enter(call, LOCK_SHARED, &session, err) < 0)
		return err->code;
	auto_exchange struct exchange exchange = exchange_for(&session, options);
	const struct verdict *verdict = &exchange.verdict;
	const struct approval approval = {"eval", .code = buffer_text(&code)};
	if ((approve(call, LOCK_SHARED, &session, approval, err) < 0
		     ? note_refusal(call->arena, &exchange.verdict, err)
		     : session_eval(&exchange, approval.code, &cell, err)) < 0)
		return err->code;
	session_leave(&session);
	if (exchange_deliver(&exchange, err) < 0 || privileges_drop(err) < 0)
		return err->code;
	cell_read_reply(&cell, &exchange);
	if ((options->json
		     ? print_json(cell_to_json(call->arena, verdict, &cell), JSON_COMPACT, err)
		     : show_cell(call->arena, verdict, &cell, err)) < 0)
		return err->code;
	return verdict_exit_status(verdict);
}

static int run_put(const struct invocation *call, struct error *err)
{
	const char *const *words = call->arguments.items;
	auto_session struct session session = NO_SESSION;

	return enter(call, LOCK_SHARED, &session, err)
		       ?: session_put(&session, words[1],
				      call->arguments.count > 2 ? words[2] : NULL, err);
}

static int run_get(const struct invocation *call, struct error *err)
{
	const char *const *words = call->arguments.items;
	auto_session struct session session = NO_SESSION;
	struct verdict verdict = {};

	if (enter(call, LOCK_SHARED, &session, err) < 0 ||
	    session_get(&session, words[1], words[2], &verdict.files, err) < 0)
		return err->code;
	sandbox_explain(call->arena, &verdict);
	return 0;
}

static int run_fork(const struct invocation *call, struct error *err)
{
	auto_session struct session session = NO_SESSION;

	return enter(call, LOCK_EXCLUSIVE, &session, err)
		       ?: approve(call, LOCK_EXCLUSIVE, &session, (struct approval){"fork"}, err)
		       ?: session_fork(&session, call->arguments.items[1], call->global->criu, err);
}

static int run_close(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);

	return session_close(call->arena, &address, err);
}

static const struct option_spec open_specs[] = {SESSION_OPTION_SPECS, {}};

#define CALL(kind, ...) OPTION(kind, struct call_options, __VA_ARGS__)
static const struct option_spec call_specs[] = {
	CALL(FLAG, json, "json", 0, NULL, "print one verdict instead of the output"),
	CALL(DURATION, timeout, "timeout", 0, "DURATION", "wall time (default: the session's)"),
	CALL(DURATION, cpu_time, "cpu-time", 0, "DURATION", "CPU time (default: the session's)"),
	CALL(SIZE, max_output, "max-output", 0, "SIZE", "output kept of each stream"),
	{},
};

static const struct command *const subcommands[] = {
	&(const struct command){
		"open", "ID", "Start a sandbox that stays",
		"The limits on time and output count for each call; the others for the session.",
		open_specs, sandbox_option_specs, sizeof(struct session_options), TAKING(1, 1),
		.run = run_open},
	&(const struct command){"exec", "ID -- COMMAND [ARG...]", "Run a command in a session",
				.options = call_specs, .options_size = sizeof(struct call_options),
				TAKING(2, ANY_NUMBER), .options_end_after = 2, .run = run_exec},
	&(const struct command){"eval", "ID [CODE]", "Run Python code like a notebook cell",
				"Without CODE, it is read from standard input.", call_specs,
				.options_size = sizeof(struct call_options), TAKING(1, 2),
				.run = run_eval},
	&(const struct command){"put", "ID HOST_PATH [NAME]",
				"Copy a file or folder into /workspace", TAKING(2, 3),
				.run = run_put},
	&(const struct command){"get", "ID NAME HOST_PATH",
				"Copy a file or folder out of /workspace", TAKING(3, 3),
				.run = run_get},
	&(const struct command){"fork", "ID NEW_ID", "Copy a session, with its memory and files",
				TAKING(2, 2), .run = run_fork},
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
