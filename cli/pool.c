/* runcage pool: containers that are warmed up once, and handed out in a moment. */
#include "cli/pool.h"

#include <stdio.h>

#include "base/file.h"
#include "base/program.h"
#include "cli/output.h"
#include "cli/session.h"
#include "runtime/checkpoint/criu.h"
#include "spec/mount_options.h"

#define CLEAR_LINE "\r\033[K"

struct claim_options {
	const char *paths[2];
};

struct show_options {
	bool json;
	bool quiet;
};

static int parse_words(struct arena *arena, const string_list *words, struct pool_options **options,
		       struct error *err)
{
	struct invocation call = {.arena = arena};
	int result = options_parse(&pool_create_command, words, &call, err);

	*options = call.options;
	return result < 0 ? result : 0;
}

static bool progress_is_shown;

static void show_progress(const char *text)
{
	progress_is_shown = true;
	dprintf(STDERR_FILENO, CLEAR_LINE "pool: %s\r", text);
}

static int end_progress(int result)
{
	if (progress_is_shown)
		dprintf(STDERR_FILENO, CLEAR_LINE);
	return result;
}

struct pool pool_named(const struct invocation *call, const char *name)
{
	const char *criu = call->global->criu;

	/* A refill runs in another directory. */
	return (struct pool){call->arena,
			     call->global->root,
			     name,
			     criu ? program_find(call->arena, criu) ?: criu : NULL,
			     parse_words,
			     isatty(STDERR_FILENO) ? show_progress : NULL,
			     .ends_soon = true,
			     .terminal = isatty(STDERR_FILENO) ? STDERR_FILENO : 0};
}

static int check_options(const struct pool_options *options, const string_list *words,
			 struct error *err)
{
	if (!options->size.value || options->size.value > POOL_MAX_MEMBERS)
		return refuse(err, "a pool needs --size, from 1 to %d", POOL_MAX_MEMBERS);
	if (!options->bundle != text_is_empty(options->ready))
		return refuse(err, "--bundle and --ready go together");
	if (options->session.sandbox.output)
		return refuse(err,
			      "--output: the members would share the folder; use `session get`");
	for_each(word, *words)
		if (options->bundle &&
		    !option_is_among(*word, "--size= --bundle= --ready= --timeout= --json="))
			return refuse(
				err,
				"%.*s is for sessions; with --bundle, config.json and the profile decide",
				(int)strcspn(*word, "="), *word);
	return 0;
}

/* Ahead of the dump that would fail, so that nothing is warmed up in vain. */
static int check_means(const struct invocation *call, const struct pool *pool,
		       struct pool_definition *definition, struct error *err)
{
	const struct session_options *options = call->options;
	struct profile profile;

	if (profile_load(call->arena, call->global->profile, &profile, err) < 0 ||
	    tier_choose(options->sandbox.isolation, &profile, err) < 0)
		return err->code;
	int result = criu_locate(call->arena, pool->criu, &definition->criu, err);
	/* A snapshot brings its own tier. */
	return tiers[profile.isolation]->has_own_kernel || options->snapshot ? 0 : result;
}

static int run_create(const struct invocation *call, struct error *err)
{
	const struct pool_options *options = call->options;
	const struct pool pool = pool_named(call, call->arguments.items[0]);
	struct pool_definition definition = {
		.size = options->size.value,
		.words = session_option_words(call->arena, pool_create_command.options, options),
		.directory = path_resolve(call->arena, ".") ?: "/",
		.search_path = arena_string(call->arena, getenv("PATH") ?: ""),
		.profile = call->global->profile,
		.systemd_cgroup = call->global->systemd_cgroup,
	};

	return pool_check_name(&pool, err) ?: check_options(options, &definition.words, err)
		       ?: check_beside_snapshot(call->arena, session_open_specs, options, err)
		       ?: check_means(call, &pool, &definition, err)
		       ?: end_progress(pool_create(&pool, &definition, err));
}

/* Whoever reads a pipe to its end would wait for the container, so one has to be asked for. */
static int open_output(const char *path, int stream, struct error *err)
{
	struct stat about;

	if (text_is(path, "-") || (!path && fstat(stream, &about) == 0 &&
				   (S_ISREG(about.st_mode) || S_ISCHR(about.st_mode))))
		return fcntl(stream, F_DUPFD_CLOEXEC, 3);
	int fd = open_at(AT_FDCWD, path ?: "/dev/null", O_WRONLY | O_CREAT | O_APPEND);
	return fd < 0 ? fail(err, fd, "open %s", path ?: "/dev/null") : fd;
}

static int run_claim(const struct invocation *call, struct error *err)
{
	const struct claim_options *options = call->options;
	const struct pool pool = pool_named(call, call->arguments.items[0]);
	auto_fd_list struct fd_list output = {};

	for (int i = 0; i < 2; i++)
		if ((output.fds[output.count++] = open_output(options->paths[i], i + 1, err)) < 0)
			return output.fds[i];
	return end_progress(pool_claim(&pool, call->arguments.items[1], output.fds, err));
}

static int describe(const struct invocation *call, const char *name, struct json *list,
		    string_list *cells, struct error *err)
{
	struct arena *arena = call->arena;
	const struct pool pool = pool_named(call, name);
	struct pool_status status;

	if (pool_read_status(&pool, &status, err) < 0)
		return err->code;
	struct json *item = json_add(arena, list, NULL, JSON_OBJECT);
	json_add_text(arena, item, "name", name);
	json_add_unsigned(arena, item, "size", status.size);
	json_add_unsigned(arena, item, "ready", status.ready);
	if (status.failure) {
		json_add_text(arena, item, "error", status.failure);
		warning("the last refill of pool %s failed: %s", name, status.failure);
	}
	*array_push(arena, cells) = name;
	*array_push(arena, cells) = arena_printf(arena, "%u", status.size);
	*array_push(arena, cells) = arena_printf(arena, "%u", status.ready);
	return 0;
}

/* Both `status`, which is given a name, and `list`. */
static int run_show(const struct invocation *call, struct error *err)
{
	const struct show_options *options = call->options;
	struct json *list = json_add(call->arena, NULL, NULL, JSON_ARRAY);
	string_list names = call->arguments, cells = split_words(call->arena, "NAME SIZE READY");
	const size_t columns = cells.count;
	bool is_list = !names.count;

	if (is_list && pool_list(call->arena, call->global->root, &names, err) < 0)
		return err->code;
	if (options->quiet)
		return print_table(&names, 1, err);
	for_each(name, names) {
		int result = describe(call, *name, list, &cells, err);
		if (result < 0 && !is_list)
			return result;
		/* One damaged pool must not hide the others. */
		if (result < 0 && result != -ENOENT)
			warning("%s", err->message);
	}
	return options->json ? print_json(is_list ? list : list->first, JSON_COMPACT, err)
			     : print_table(&cells, columns, err);
}

static int run_delete(const struct invocation *call, struct error *err)
{
	const struct pool pool = pool_named(call, call->arguments.items[0]);

	return pool_delete(&pool, err);
}

#define CREATE(kind, ...) OPTION(kind, struct pool_options, __VA_ARGS__)
static const struct option_spec create_specs[] = {
	CREATE(COUNT, size, "size", 0, "COUNT", "how many members to keep ready"),
	CREATE(TEXT, bundle, "bundle", 'b', "DIR", "pool this OCI bundle instead of a session"),
	CREATE(TEXT, ready, "ready", 0, "PATH",
	       "dump the bundle's container once this exists in it"),
	SESSION_OPTION_SPECS,
	{},
};

static const struct option_spec claim_specs[] = {
	OPTION(TEXT, struct claim_options, paths[0], "stdout", 0, "FILE",
	       "append a bundle's output here; - is the caller's own"),
	OPTION(TEXT, struct claim_options, paths[1], "stderr", 0, "FILE",
	       "the same for its standard error"),
	{},
};

static const struct option_spec list_specs[] = {
	OPTION(FLAG, struct show_options, quiet, "quiet", 'q', NULL, "print only the names"),
	OPTION(FLAG, struct show_options, json, "json", 0, NULL, "print JSON"),
	{},
};

const struct command pool_create_command = {
	"create",
	"NAME",
	"Warm up once, and keep copies ready",
	"It takes the options of `session open`, or --bundle and --ready, and returns once the pool\nis full.",
	create_specs,
	sandbox_option_specs,
	sizeof(struct pool_options),
	TAKING(1, 1),
	.run = run_create,
};

static const struct command *const subcommands[] = {
	&pool_create_command,
	&(const struct command){
		"claim", "NAME ID", "Make an unused member the running container ID",
		.options = claim_specs, .options_size = sizeof(struct claim_options), TAKING(2, 2),
		.run = run_claim},
	&(const struct command){
		"status", "NAME", "Show how many members are ready", .options = list_specs + 1,
		.options_size = sizeof(struct show_options), TAKING(1, 1), .run = run_show},
	&(const struct command){"list", NULL, "List the pools", .options = list_specs,
				.options_size = sizeof(struct show_options), TAKING(0, 0),
				.run = run_show},
	&(const struct command){"delete", "NAME", "Delete a pool, but not what was claimed from it",
				TAKING(1, 1), .run = run_delete},
	NULL,
};

const struct command pool_command = {
	.name = "pool",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "Keep warmed-up containers ready to be claimed",
	.failure_status = EXIT_OWN_FAILURE,
	.subcommands = subcommands,
};
