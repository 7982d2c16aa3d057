/* runcage ps: the processes of a container. */
#include <limits.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/program.h"
#include "cli/command.h"
#include "cli/output.h"

#define MAX_OUTPUT_BYTES (256 << 20)

struct ps_options {
	const char *format;
};

static const struct option_spec options[] = {
	OPTION(TEXT, struct ps_options, format, "format", 'f', "table|json",
	       "what ps(1) says of them, or an array of their pids"),
	{},
};

static int capture(char *const *argv, struct buffer *output, struct error *err)
{
	int ends[2], status;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, -errno, "make a pipe");
	auto_close int reader = ends[0];
	pid_t child = program_spawn(argv[0], argv, environ, (int[]){0, ends[1], 2}, 3, 0);
	close(ends[1]);
	if (child < 0)
		return fail(err, child, "run %s", argv[0]);

	int result = read_all(reader, MAX_OUTPUT_BYTES, output);
	close_fd(&reader);
	bool succeeded = TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
	if (result < 0)
		return fail(err, result, "read the output of %s", argv[0]);
	return succeeded ? 0 : fail_saying(err, -EIO, "%s failed", argv[0]);
}

static bool is_about(const char *line, size_t column, const pid_list *pids)
{
	auto_arena struct arena arena = {};
	string_list words = split_words(&arena, line);
	uint64_t number;

	if (column >= words.count || parse_unsigned(words.items[column], INT_MAX, &number) < 0)
		return false;
	for_each(pid, *pids)
		if (*pid == (pid_t)number)
			return true;
	return false;
}

/* A command line is the workload's text. */
static void add_line(struct buffer *table, const char *line)
{
	size_t room = 4 * strlen(line) + 8;

	buffer_commit(table, strlen(text_printable(buffer_reserve(table, room), room, line)));
	buffer_add_text(table, "\n");
}

static int print_ps_table(const struct invocation *call, const pid_list *pids, struct error *err)
{
	auto_buffer struct buffer output = {};
	auto_buffer struct buffer table = {};
	string_list argv = {};

	*array_push(call->arena, &argv) = "ps";
	for (size_t i = 1; i < call->arguments.count; i++)
		*array_push(call->arena, &argv) = call->arguments.items[i];
	if (argv.count == 1)
		*array_push(call->arena, &argv) = "-ef";
	if (capture(string_list_vector(call->arena, &argv), &output, err) < 0)
		return err->code;

	char *rest = output.bytes;
	const char *heading = strsep(&rest, "\n");
	string_list titles = split_words(call->arena, heading);
	size_t column = 0;
	while (column < titles.count && !text_is(titles.items[column], "PID"))
		column++;
	if (column == titles.count)
		return refuse(err, "the output of ps has no column PID");
	add_line(&table, heading);
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (is_about(line, column, pids))
			add_line(&table, line);
	return print_text(&table, err);
}

static int run_ps(const struct invocation *call, struct error *err)
{
	const char *format = ((const struct ps_options *)call->options)->format ?: "table";
	auto_container struct container container = NO_CONTAINER;
	pid_list pids;

	if (!text_is(format, "table") && !text_is(format, "json"))
		return refuse(err, "--format: \"%s\" is not table or json", format);
	if (open_named_container(call, UNLOCKED, &container, err) < 0)
		return err->code;
	if (container.record.cgroup.directories.count == 0)
		return refuse(err, "container %s has no cgroup that lists its processes",
			      container.id);
	if (cgroup_processes(call->arena, &container.record.cgroup, &pids, err) < 0)
		return err->code;
	if (text_is(format, "table"))
		return print_ps_table(call, &pids, err);

	struct json *list = json_add(call->arena, NULL, NULL, JSON_ARRAY);
	for_each(pid, pids)
		json_add_signed(call->arena, list, NULL, *pid);
	return print_json(list, JSON_COMPACT, err);
}

const struct command ps_command = {
	.name = "ps",
	.arguments = "ID [PS OPTION...]",
	.summary = "List the processes of a container",
	.details = "The options after ID go to the host's ps(1), and default to -ef.",
	.options = options,
	.options_size = sizeof(struct ps_options),
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.options_end_after = 1,
	.run = run_ps,
};
