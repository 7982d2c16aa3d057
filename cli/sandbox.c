/* runcage sandbox: runs one command with no bundle, and says what happened. */
#include "cli/sandbox.h"

#include "cli/call.h"
#include "sandbox/root/programs.h"
#include "sandbox/run.h"

/* Only after a failure, and only where no program would take it for the command's own words. */
static void mention_other_program(struct arena *arena, const struct sandbox_request *request,
				  const struct verdict *verdict)
{
	if (verdict->status != VERDICT_EXITED || !verdict->exit_code ||
	    !(request->options->json || isatty(STDERR_FILENO)))
		return;
	const char *text =
		sandbox_other_program(arena, request->options, request->command.items[0]);
	if (text)
		warning("%s", text);
}

static int run_sandbox(const struct invocation *call, struct error *err)
{
	struct sandbox_request request = sandbox_request_for(call);
	const struct sandbox_options *options = request.options;
	struct verdict verdict = {};
	struct own_call own;

	request.command = call->arguments;
	if (own_call_open(&own,
			  (struct call){request.command, .is_detailed = options->json,
					.has_terminal = options->tty},
			  err) < 0)
		return err->code;
	/* Already while the sandbox is made, which would otherwise be left to its guard. */
	own_call_hold_signals(&own);
	int result = sandbox_run(call->arena, &request, &own.call, &verdict, err);
	own_call_close(&own);
	if (result < 0)
		return result;
	mention_other_program(call->arena, &request, &verdict);
	return show_verdict(call->arena, &verdict, options->json, err);
}

const struct command sandbox_command = {
	.name = "sandbox",
	.arguments = "-- COMMAND [ARG...]",
	.summary = "Run one untrusted command",
	.details =
		"Without --image, the command runs as an unprivileged user in an empty /workspace, and sees\n"
		"the host's programs read-only and nothing else of the host. A limit of 0 is none.\n"
		"The exit status is the command's own, 128+N after signal N, 124 after a time limit,\n"
		"125 when runcage fails, and 126 or 127 when the command cannot be run or found.",
	.shared_options = sandbox_option_specs,
	.options_size = sizeof(struct sandbox_options),
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.options_end_after = 1,
	.failure_status = EXIT_OWN_FAILURE,
	.run = run_sandbox,
};
