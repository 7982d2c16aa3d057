/* runcage session logs and kill, and the start of a job. */
#include "cli/session_jobs.h"

#include "base/process.h"
#include "cli/call.h"
#include "cli/output.h"
#include "sandbox/session/use.h"

int start_job(const struct invocation *invocation, struct call call, struct error *err)
{
	const struct session_address address = address_of(invocation);
	struct arena *arena = invocation->arena;
	auto_buffer struct buffer line = {};
	struct verdict verdict;
	const char *job;

	call.terminal = own_terminal_size();
	if (session_start_job(arena, &address, &call, &job, &verdict, err) < 0)
		return err->code;
	if (!job)
		return show_verdict(arena, &verdict, false, err);
	buffer_printf(&line, "%s\n", job);
	return print_text(&line, err);
}

static int run_logs(const struct invocation *invocation, struct error *err)
{
	const struct session_address address = address_of(invocation);
	const bool *follows = invocation->options;
	struct verdict verdict;
	struct own_call own;

	if (own_call_open(&own, (struct call){}, err) < 0)
		return err->code;
	int result = session_read_job(invocation->arena, &address, invocation->arguments.items[1],
				      *follows, &own.call, &verdict, err);
	own_call_close(&own);
	return result < 0 ? result : show_verdict(invocation->arena, &verdict, false, err);
}

static int run_kill(const struct invocation *invocation, struct error *err)
{
	const struct session_address address = address_of(invocation);
	const string_list *words = &invocation->arguments;
	int signal = words->count > 2 ? signal_from_name(words->items[2]) : SIGTERM;

	if (signal < 0)
		return refuse(err, "unknown signal \"%s\"", words->items[2]);
	return session_signal_job(invocation->arena, &address, words->items[1], signal, err);
}

static const struct option_spec logs_specs[] = {
	{OPTION_FLAG, 0, "follow", 'f', NULL, "go on until the job ends, and exit with its status"},
	{},
};

const struct command session_logs_command = {"logs",
					     "ID JOB",
					     "Print the output of a job",
					     "JOB is what `exec --detach` printed.",
					     logs_specs,
					     .options_size = sizeof(bool),
					     TAKING(2, 2),
					     .run = run_logs};

const struct command session_kill_command = {"kill",
					     "ID JOB [SIGNAL]",
					     "Send a signal to a job and its process group",
					     "SIGNAL is a name or a number, by default TERM.",
					     TAKING(2, 3),
					     .run = run_kill};
