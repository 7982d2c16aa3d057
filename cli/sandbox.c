/* runcage sandbox: runs one command with no bundle, and says what happened. */
#include "cli/sandbox.h"

#include "cli/output.h"
#include "sandbox/root/programs.h"
#include "sandbox/run.h"

#define MAX_NAMED_FILES 10
#define LINE_SIZE 1024

void sandbox_explain(struct arena *arena, const struct verdict *verdict)
{
	const string_map *skipped = &verdict->files.skipped;
	const char *explanation = verdict_explanation(arena, verdict);
	char line[LINE_SIZE];

	for (size_t i = 0; i < skipped->count && i < MAX_NAMED_FILES; i++)
		warning("not copied out (%s): %s", skipped->items[i].value,
			text_printable(line, sizeof(line), skipped->items[i].key));
	if (skipped->count > MAX_NAMED_FILES)
		warning("not copied out: %zu more, which --json lists",
			skipped->count - MAX_NAMED_FILES);
	if (explanation)
		log_error(text_printable(line, sizeof(line), explanation));
}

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
	struct verdict verdict = {};

	request.command = call->arguments;
	int result = sandbox_run(call->arena, &request, &verdict, err);
	if (result < 0)
		return result;
	mention_other_program(call->arena, &request, &verdict);
	if (request.options->json)
		result = print_json(verdict_to_json(call->arena, &verdict), JSON_COMPACT, err);
	else
		sandbox_explain(call->arena, &verdict);
	return result < 0 ? result : verdict_exit_status(&verdict);
}

const struct command sandbox_command = {
	.name = "sandbox",
	.arguments = "-- COMMAND [ARG...]",
	.summary = "Run one untrusted command, with no image",
	.details =
		"The command runs as an unprivileged user in an empty /workspace. It sees the host's\n"
		"programs read-only and nothing else of the host. A limit of 0 is none.\n"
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
