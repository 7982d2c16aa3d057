/* runcage session jobs, logs and kill, and the start of a job. */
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
	struct job_handle job = {};
	struct verdict verdict;

	call.terminal = own_terminal_size();
	if (session_start_job(arena, &address, &call, &job, &verdict, err) < 0)
		return err->code;
	if (!job.name)
		return show_verdict(arena, &verdict, false, err);
	buffer_printf(&line, "%s\n", job.name);
	return print_text(&line, err);
}

static int print_as_json(struct arena *arena, const job_list *jobs, struct error *err)
{
	struct json *list = json_add(arena, NULL, NULL, JSON_ARRAY);

	for_each(job, *jobs) {
		struct json *entry = json_add(arena, list, NULL, JSON_OBJECT);
		json_add_text(arena, entry, "name", job->name);
		json_add_text(arena, entry, "status", job->status);
		if (job->exit_status < 0)
			json_add(arena, entry, "exit_status", JSON_NULL);
		else
			json_add_unsigned(arena, entry, "exit_status", job->exit_status);
		struct json *command = json_add(arena, entry, "command", JSON_ARRAY);
		for_each(word, job->command)
			json_add_bytes(arena, command, NULL, *word, strlen(*word));
		json_add_bool(arena, entry, "command_truncated", job->is_cut_short);
	}
	return print_json(list, JSON_COMPACT, err);
}

static int print_as_table(struct arena *arena, const job_list *jobs, struct error *err)
{
	static const char *const titles[] = {"NAME", "STATUS", "EXIT", "COMMAND"};
	string_list cells = {};

	for_each_in_array(title, titles)
		*array_push(arena, &cells) = *title;
	for_each(job, *jobs) {
		auto_buffer struct buffer command = {};
		for_each(word, job->command)
			buffer_printf(&command, "%s%s", command.size ? " " : "", *word);
		const char *const line[] = {
			job->name, job->status,
			job->exit_status < 0 ? "-" : arena_printf(arena, "%d", job->exit_status),
			arena_printf(arena, "%s%s", buffer_text(&command),
				     job->is_cut_short ? "..." : "")};
		for_each_in_array(cell, line)
			*array_push(arena, &cells) = *cell;
	}
	return print_table(&cells, COUNT_OF(titles), err);
}

static int run_jobs(const struct invocation *invocation, struct error *err)
{
	const struct session_address address = address_of(invocation);
	const bool *as_json = invocation->options;
	job_list jobs = {};

	return session_list_jobs(invocation->arena, &address, &jobs, err)
		       ?: (*as_json ? print_as_json : print_as_table)(invocation->arena, &jobs,
								      err);
}

static int run_logs(const struct invocation *invocation, struct error *err)
{
	const struct session_address address = address_of(invocation);
	const bool *follows = invocation->options;
	struct verdict verdict;
	struct own_call own;

	if (own_call_open(&own, (struct call){}, err) < 0)
		return err->code;
	int result = session_read_job(invocation->arena, &address,
				      &(struct job_handle){invocation->arguments.items[1]},
				      *follows, &own.call, &verdict, err);
	own_call_close(&own);
	return result < 0 ? result : show_verdict(invocation->arena, &verdict, false, err);
}

static int run_kill(const struct invocation *invocation, struct error *err)
{
	const struct session_address address = address_of(invocation);
	const string_list *words = &invocation->arguments;
	const char *name = words->count > 2 ? words->items[2] : "TERM";
	int signal = signal_from_name(text_after(name, "-") ?: name);

	if (signal < 0)
		return refuse(err, "unknown signal \"%s\"", name);
	return session_signal_job(invocation->arena, &address, words->items[1], signal, err);
}

const struct option_spec session_listing_specs[] = {
	{OPTION_FLAG, 0, "json", 0, NULL, "print an array of objects"},
	{},
};

const struct command session_jobs_command = {"jobs",
					     "ID",
					     "List the jobs of a session",
					     .options = session_listing_specs,
					     .options_size = sizeof(bool),
					     TAKING(1, 1),
					     .run = run_jobs};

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
					     .options_end_after = 2,
					     .run = run_kill};
