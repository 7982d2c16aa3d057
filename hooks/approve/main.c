/*
 * approve [--timeout DURATION] [-- COMMAND [ARG...]]: an OCI hook that asks whether something may
 * run, on the terminal or through COMMAND. It exits with 0 for yes, and with 1 and a reason for no.
 */
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/program.h"
#include "hooks/approve/show.h"
#include "hooks/run.h"

#define DEFAULT_TIMEOUT_MS 60000
#define LONGEST_TIMEOUT_MS (24ULL * 3600 * 1000)

/* As a hook in a config.json, under any runtime, it gets only the OCI state. */
static int describe_bundle(struct arena *arena, const struct json *state, struct json **request,
			   struct error *err)
{
	const char *bundle = json_get_text(state, "bundle");
	const struct profile unknown = {.name = "unknown", .network = NETWORK_CONFIG};
	struct oci_config config = {};

	if (!bundle)
		return refuse(err, "standard input is not a container's state");
	if (config_from_bundle(arena, bundle, &config, err) < 0)
		return err->code;
	*request = request_describe(arena, json_get_text(state, "id"), "start", &config,
				    config.process ?: &(struct oci_process){}, &unknown);
	return 0;
}

static int ask_through(struct arena *arena, const string_list *command, struct json *request,
		       int64_t deadline, struct error *err)
{
	auto_buffer struct buffer summary = {};
	auto_buffer struct buffer input = {};
	const struct program program = {.path = command->items[0],
					.search_path = true,
					.args = *command,
					.input = &input,
					.deadline = deadline};

	show_request(request, ALL_LINES, &summary);
	json_add_text(arena, request, "summary", arena_string(arena, summary.bytes));
	json_write(request, JSON_COMPACT, &input);
	int result = program_run(&program, err);
	if (result == -ETIMEDOUT)
		return fail_saying(err, result, "no answer in time from %s", program.path);
	return result < 0 ? fail_within(err, "%s", program.path) : 0;
}

static int ask(struct arena *arena, char **words, size_t count, struct error *err)
{
	uint64_t timeout_ms = DEFAULT_TIMEOUT_MS;
	string_list command = {};
	struct json *state;
	size_t at = 1;

	if (at + 1 < count && text_is(words[at], "--timeout")) {
		if (parse_duration(words[at + 1], &timeout_ms) < 0 || !timeout_ms ||
		    timeout_ms > LONGEST_TIMEOUT_MS)
			return refuse(err, "the time to answer, %s, is not from 1ms to 24h",
				      words[at + 1]);
		at += 2;
	}
	if (at + 1 < count && text_is(words[at], "--"))
		command = (string_list){(const char **)words + at + 1, count - at - 1};
	else if (at < count)
		return refuse(err, "usage: approve [--timeout DURATION] [-- COMMAND [ARG...]]");

	if (json_read_fd(arena, "standard input", STDIN_FILENO, &state, err) < 0)
		return err->code;
	struct json *request = json_get(state, "request");
	if (!request && describe_bundle(arena, state, &request, err) < 0)
		return err->code;

	int64_t deadline = clock_now_ms() + (int64_t)timeout_ms;
	return command.count ? ask_through(arena, &command, request, deadline, err)
			     : ask_on_terminal(request, deadline, err);
}

int main(int argc, char **argv)
{
	auto_arena struct arena arena = {};
	struct error err = {};

	signal(SIGCHLD, SIG_DFL);
	if (ask(&arena, argv, argc, &err) == 0)
		return 0;
	dprintf(STDERR_FILENO, "%s\n", err.message);
	return 1;
}
