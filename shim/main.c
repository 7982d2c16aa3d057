/* containerd-shim-runcage-v2: reads the flags that containerd passes, in the style of Go. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "shim/commands.h"

#define PROGRAM "containerd-shim-runcage-v2"
#define USAGE                                                                      \
	"usage: " PROGRAM " -namespace NAME -id ID [-address PATH] [-bundle DIR] " \
	"start|delete"

static const struct option flags[] = {
	{"namespace", required_argument, NULL, 'n'},
	{"id", required_argument, NULL, 'i'},
	{"address", required_argument, NULL, 'a'},
	{"bundle", required_argument, NULL, 'b'},
	{"publish-binary", required_argument, NULL, 0},
	{"debug", optional_argument, NULL, 0},
	{"info", no_argument, NULL, 'I'},
	{"v", no_argument, NULL, 'v'},
	{"version", no_argument, NULL, 'v'},
	{"help", no_argument, NULL, 'h'},
	{},
};

static int run_action(struct arena *arena, const char *action, struct shim_arguments *arguments,
		      struct error *err)
{
	if (text_is(action, "start"))
		bootstrap_read(arena, arguments);
	if (text_is_empty(arguments->namespace) || text_is_empty(arguments->id))
		return refuse(err, USAGE);
	if (text_is_empty(arguments->bundle) && !(arguments->bundle = path_resolve(arena, ".")))
		return fail(err, -errno, "find the bundle");
	if (text_is(action, "start"))
		return command_start(arena, arguments, err);
	if (text_is(action, "delete"))
		return command_delete(arena, arguments, err);
	return refuse(err, USAGE);
}

static int run(struct arena *arena, int argc, char **argv, struct error *err)
{
	struct shim_arguments arguments = {.events_address = getenv("TTRPC_ADDRESS")};

	opterr = 0;
	for (int flag; (flag = getopt_long_only(argc, argv, "+", flags, NULL)) != -1;) {
		switch (flag) {
		case 'n':
			arguments.namespace = optarg;
			break;
		case 'i':
			arguments.id = optarg;
			break;
		case 'a':
			arguments.address = optarg;
			break;
		case 'b':
			arguments.bundle = optarg;
			break;
		case 'I':
			return command_info(arena, err);
		case 'v':
			return puts(PROGRAM " version " PACKAGE_VERSION);
		case 'h':
			return puts(USAGE "\ncontainerd runs this program; see " PROGRAM "(8).");
		case '?':
			return refuse(err, "%s: unknown flag, or no value; " USAGE,
				      argv[optind - 1]);
		default:
			break;
		}
	}
	return run_action(arena, optind == argc - 1 ? argv[optind] : NULL, &arguments, err);
}

int main(int argc, char **argv)
{
	auto_arena struct arena arena = {};
	struct error err = {};

	signal(SIGCHLD, SIG_DFL);
	umask(0022);
	if (run(&arena, argc, argv, &err) >= 0)
		return 0;
	fprintf(stderr, PROGRAM ": %s\n", err.message);
	return 1;
}
