/* runcage: reads the global options, finds the command and turns its result into an exit status. */
#include <signal.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/title.h"
#include "cli/command.h"
#include "cli/output.h"
#include "runtime/lifecycle/checkpoint.h"
#include "runtime/linux/credentials.h"
#include "sandbox/session/waiting.h"
#include "spec/mount_options.h"

struct main_options {
	struct global_options global;
	const char *log;
	const char *log_format;
	const char *rootless;
	bool version;
};

#define MAIN(kind, ...) OPTION(kind, struct main_options, __VA_ARGS__)
static const struct option_spec main_option_specs[] = {
	MAIN(TEXT, global.profile, "profile", 0, "NAME|FILE",
	     "untrusted (the default), networked, service, oci or your own"),
	MAIN(TEXT, global.root, "root", 0, "DIR",
	     "keep state here (default " DEFAULT_STATE_ROOT ")"),
	MAIN(TEXT, log, "log", 0, "FILE", "append messages to this file"),
	MAIN(TEXT, log_format, "log-format", 0, "text|json", "the format of messages"),
	MAIN(FLAG, global.debug, "debug", 0, NULL, "also log each change that the profile makes"),
	MAIN(FLAG, global.systemd_cgroup, "systemd-cgroup", 0, NULL,
	     "have systemd make the cgroup, from SLICE:PREFIX:NAME"),
	MAIN(TEXT, rootless, "rootless", 0, "true|false|auto",
	     "whether a cgroup that cannot be had is only a warning"),
	MAIN(TEXT, global.criu, "criu", 0, "PATH", "the CRIU program (default: criu on PATH)"),
	MAIN(FLAG, version, "version", 'v', NULL, "print the version"),
	{},
};

static const struct command main_command = {
	.name = "runcage",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "Run OCI containers, hardened by default",
	.options = main_option_specs,
	.options_size = sizeof(struct main_options),
	.subcommands = all_commands,
};

/* Anyone can take a name in /tmp first, and could then move or remove what is stored in it. */
static int claim_shared_name(const char *path, struct error *err)
{
	struct stat status;

	if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
		return fail(err, -errno, "make %s", path);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return refuse(err, "%s is not this user's folder; set XDG_RUNTIME_DIR or --root",
			      path);
	return 0;
}

static int choose_default_root(struct arena *arena, const char **root, struct error *err)
{
	const char *runtime_dir = getenv("XDG_RUNTIME_DIR");

	*root = DEFAULT_STATE_ROOT;
	if (caller_is_host_root())
		return 0;
	if (text_after(runtime_dir ?: "", "/")) {
		*root = arena_printf(arena, "%s/runcage", runtime_dir);
	} else if (geteuid() != 0) {
		*root = arena_printf(arena, "/tmp/runcage-%u", geteuid());
		return claim_shared_name(*root, err);
	}
	return 0;
}

static int settle_options(struct arena *arena, const char *program, struct main_options *options,
			  struct error *err)
{
	struct global_options *global = &options->global;
	const char *rootless = options->rootless ?: "auto";

	if (log_open(options->log, options->log_format, global->debug, err) < 0)
		return err->code;
	if (!text_is(rootless, "true") && !text_is(rootless, "false") && !text_is(rootless, "auto"))
		return refuse(err, "--rootless: \"%s\" is not true, false or auto", rootless);
	global->rootless =
		text_is(rootless, "auto") ? !caller_is_host_root() : text_is(rootless, "true");
	global->has_profile_option = global->profile != NULL;
	global->profile = global->profile ?: text_after(path_last(program), "runcage-");
	if (text_is_empty(global->root) && choose_default_root(arena, &global->root, err) < 0)
		return err->code;
	if (global->root[0] != '/') {
		const char *here = path_resolve(arena, ".");
		if (!here)
			return fail(err, -errno, "find the working directory");
		global->root = path_absolute(arena, here, global->root);
	}
	return 0;
}

static int print_version(struct error *err)
{
	auto_buffer struct buffer text = {};

	buffer_add_text(&text, "runcage version " PACKAGE_VERSION "\nspec: " OCI_VERSION "\n");
	return print_text(&text, err);
}

/* Whether other programs say `word` for what is `command` here. */
static bool is_synonym(const char *word, const char *command)
{
	static const struct string_pair synonyms[] = {
		{"list", "ls ps"},
		{"delete", "rm rmi remove del destroy"},
		{"close", "rm remove del destroy delete"},
	};

	for_each_in_array(entry, synonyms)
		if (text_is(command, entry->key))
			return option_is_among(word, entry->value);
	return false;
}

static size_t distance_to(const char *word, const char *command)
{
	return is_synonym(word, command) ? 0 : text_distance(word, command);
}

static const struct command *find_command(const struct command *parent, const char *name,
					  const char *path, struct error *err)
{
	const char *nearest = parent->subcommands[0]->name;

	for (const struct command *const *sub = parent->subcommands; *sub; sub++) {
		if (text_is((*sub)->name, name))
			return *sub;
		if (distance_to(name, (*sub)->name) < distance_to(name, nearest))
			nearest = (*sub)->name;
	}
	(void)refuse(err, "%s has no command \"%s\"; did you mean \"%s\"? See --help", path, name,
		     nearest);
	return NULL;
}

/* `call` holds the parsed words of `command`. */
static int dispatch(const struct command *command, const char *path, struct invocation *call,
		    int *failure_status, struct error *err)
{
	string_list words = call->arguments;

	if (!command->subcommands) {
		if (words.count < command->min_arguments || words.count > command->max_arguments)
			return refuse(err, "usage: %s [OPTIONS] %s", path,
				      command->arguments ?: "");
		return command->run(call, err);
	}
	bool help = words.count > 0 &&
		    (text_is(words.items[0], "help") || text_is(words.items[0], "h"));
	if (words.count == 0 || (words.count == 1 && help))
		return options_print_help(command, path, err);
	if (help) {
		words.items[0] = words.items[1];
		words.items[1] = "--help";
	}
	const struct command *chosen = find_command(command, words.items[0], path, err);
	if (!chosen)
		return -EINVAL;
	if (chosen->failure_status)
		*failure_status = chosen->failure_status;
	path = arena_printf(call->arena, "%s %s", path, chosen->name);
	int result =
		options_parse(chosen, &(string_list){words.items + 1, words.count - 1}, call, err);
	if (result != 0)
		return result < 0 ? result : options_print_help(chosen, path, err);
	return dispatch(chosen, path, call, failure_status, err);
}

static int run_main(struct arena *arena, int argc, char **argv, int *failure_status,
		    struct error *err)
{
	const string_list words = {(const char **)argv + 1, argc - 1};
	struct invocation call = {.arena = arena};
	int result = options_parse(&main_command, &words, &call, err);

	if (result != 0)
		return result < 0 ? result : options_print_help(&main_command, "runcage", err);
	struct main_options *options = call.options;
	if (options->version)
		return print_version(err);
	options->global.argv = argv;
	result = settle_options(arena, argv[0], options, err);
	call.global = &options->global;
	return result < 0 ? result : dispatch(&main_command, "runcage", &call, failure_status, err);
}

/* Otherwise the next file that is opened would become a workload's stream. */
static bool fill_closed_streams(void)
{
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return false;
	return true;
}

int main(int argc, char **argv)
{
	auto_arena struct arena arena = {};
	int failure_status = 1;
	struct error err = {};

	if (argc < 1 || !fill_closed_streams())
		return 1;
	title_prepare(argv);
	/* A caller that ignores SIGCHLD would take away the exit statuses of our children. */
	signal(SIGCHLD, SIG_DFL);
	umask(0022);
	warning_set_handler(log_warning);
	urgent_warning_set_handler(log_urgent_warning);
	hibernation_set_saver(session_save_files);

	int status = run_main(&arena, argc, argv, &failure_status, &err);
	if (status >= 0)
		return status;
	log_error(err.message);
	return failure_status;
}
