/* containerd-shim-runcage-v2: what containerd runs it for. Each answer goes to standard output. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/detach.h"
#include "base/file.h"
#include "base/path.h"
#include "base/title.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/state/container.h"
#include "shim/daemon.h"
#include "shim/process.h"
#include "shim/store.h"
#include "shim/ttrpc.h"

/* In runcage's state, so that only root gets in, and no hardened container can mount it. */
#define SOCKET_FOLDER DEFAULT_STATE_ROOT "/.shims"
#define SCHEME "unix://"
#define INPUT_WITHIN_MS 5000
#define TASK_SERVICE_VERSION 2

#define PROGRAM "containerd-shim-runcage-v2"
#define USAGE                                                                      \
	"usage: " PROGRAM " -namespace NAME -id ID [-address PATH] [-bundle DIR] " \
	"start|delete"

struct arguments {
	const char *id;
	/* containerd's own socket, which tells two instances of it apart. */
	const char *address;
	const char *bundle;
	/* Whether they came on standard input, by a protocol that has an answer of its own. */
	bool is_bootstrapped;
};

static bool agrees(const char *flag, const char *field)
{
	return *field && (!flag || text_is(flag, field));
}

/* containerd 2.3 starts a shim with one message on standard input. An older one sends another. */
static void read_bootstrap(struct arena *arena, struct arguments *arguments)
{
	auto_buffer struct buffer input = {};

	if (isatty(STDIN_FILENO) ||
	    wait_readable(STDIN_FILENO, clock_now_ms() + INPUT_WITHIN_MS) < 0 ||
	    read_all(STDIN_FILENO, TTRPC_MAX_BYTES, &input) < 0)
		return;
	const Wire__BootstrapParams *params =
		message_unpack(arena, &wire__bootstrap_params__descriptor,
			       (ProtobufCBinaryData){input.size, (uint8_t *)input.bytes});
	/* The runtime's options, which an older containerd sends, parse as this message too. */
	if (!params || !agrees(arguments->id, params->id) ||
	    !agrees(shim.namespace, params->namespace_name))
		return;
	arguments->is_bootstrapped = true;
	arguments->id = params->id;
	shim.namespace = params->namespace_name;
	arguments->address = arguments->address ?: params->address;
	shim.events_address = text_or_null(params->events_address) ?: shim.events_address;
}

static int print(ProtobufCBinaryData answer, struct error *err)
{
	int result = write_all(STDOUT_FILENO, answer.data, answer.len);

	return result < 0 ? fail(err, result, "write the answer") : 0;
}

/* The containers of a pod get the same path. A bad config is left for Create to explain. */
static const char *socket_path(struct arena *arena, const struct arguments *arguments)
{
	auto_arena struct arena scratch = {};
	const char *path = path_absolute(&scratch, arguments->bundle, "config.json"), *pod = NULL;
	struct json *config;
	struct error ignored;

	if (json_read_file(&scratch, AT_FDCWD, path, &config, &ignored) >= 0)
		pod = json_get_text(json_get(config, "annotations"),
				    "io.kubernetes.cri.sandbox-id");
	const char *key = arena_printf(&scratch, "%s\n%s\n%s", arguments->address ?: "",
				       shim.namespace, pod ?: arguments->id);
	return arena_printf(arena, SOCKET_FOLDER "/%016" PRIx64, text_hash(key, strlen(key)));
}

/* Held while a socket is judged, made or removed. */
static int lock_sockets(void)
{
	int result = make_directories(SOCKET_FOLDER, 0700);
	auto_close int folder = result < 0 ? result : open_at(AT_FDCWD, SOCKET_FOLDER, O_DIRECTORY);

	if (folder < 0)
		return folder;
	return flock(folder, LOCK_EX) < 0 ? or_errno(-1) : take_fd(&folder);
}

/* Removes the socket of a shim that has died. */
static bool is_served(const char *path)
{
	auto_close int probe = unix_connect(path, SOCK_STREAM | SOCK_NONBLOCK);

	if (probe == -ECONNREFUSED)
		unlink(path);
	return probe != -ECONNREFUSED && probe != -ENOENT;
}

/* Finds or starts the shim for the bundle's pod, and prints its address. */
static int start(struct arena *arena, const struct arguments *arguments, struct error *err)
{
	Wire__BootstrapResult answer = WIRE__BOOTSTRAP_RESULT__INIT;
	const char *path = shim.socket_path = socket_path(arena, arguments);
	char *address = arena_printf(arena, SCHEME "%s", path);

	/* containerd reads this file after a restart. */
	int result = replace_file_at(AT_FDCWD, "address", address, strlen(address), 0644);
	if (result < 0)
		return fail(err, result, "write the shim's address into the bundle");
	auto_close int lock = lock_sockets();
	if (lock < 0)
		return fail(err, lock, "open %s", SOCKET_FOLDER);
	if (!is_served(path)) {
		int listener = unix_listen(path, SOCK_STREAM | SOCK_NONBLOCK);
		if (listener < 0)
			return fail(err, listener, "listen on %s", path);
		close_fd(&lock);
		/* Its command line says whose shim it is. */
		result = detach_fork(NULL, -1);
		if (result == 0)
			return daemon_run(listener, err);
		if (result < 0) {
			unlink(path);
			return fail(err, result, "fork the shim");
		}
	}
	close_fd(&lock);
	if (!arguments->is_bootstrapped)
		return print((ProtobufCBinaryData){strlen(address), (uint8_t *)address}, err);
	answer.version = TASK_SERVICE_VERSION;
	answer.address = address;
	answer.protocol = "ttrpc";
	return print(message_pack(arena, &answer.base), err);
}

static void print_warning(const char *message)
{
	fprintf(stderr, "%s\n", message);
}

/* Removes what a shim has left of a task, also after a crash. */
static int clean_up(struct arena *arena, const struct arguments *arguments, struct error *err)
{
	Wire__DeleteResponse response = WIRE__DELETE_RESPONSE__INIT;
	Wire__Timestamp now = wire_time_now();

	/* containerd logs them. */
	warning_set_handler(print_warning);
	pid_t init = store_remove(arena, arguments->bundle, err);
	if (init < 0)
		return init;
	auto_close int lock = lock_sockets();
	/* A shim that lives takes this as its cue to forget the task. */
	if (lock >= 0)
		is_served(socket_path(arena, arguments));
	response.pid = init;
	response.exit_status = KILLED_STATUS;
	response.exited_at = &now;
	return print(message_pack(arena, &response.base), err);
}

static int print_info(struct arena *arena, struct error *err)
{
	Wire__RuntimeInfo info = WIRE__RUNTIME_INFO__INIT;
	Wire__RuntimeVersion version = WIRE__RUNTIME_VERSION__INIT;
	Wire__Any features = WIRE__ANY__INIT;
	auto_buffer struct buffer text = {}, input = {};

	/* containerd wants the options back that it sends. A person at a terminal sends none. */
	if (!isatty(STDIN_FILENO) && read_all(STDIN_FILENO, TTRPC_MAX_BYTES, &input) >= 0 &&
	    input.size > 0)
		info.options =
			message_unpack(arena, &wire__any__descriptor,
				       (ProtobufCBinaryData){input.size, (uint8_t *)input.bytes});
	json_write(features_describe(arena, NULL), JSON_COMPACT, &text);
	features.type_url = "types.containerd.io/opencontainers/runtime-spec/1/features/Features";
	features.value = (ProtobufCBinaryData){text.size, (uint8_t *)text.bytes};
	info.features = &features;
	version.version = PACKAGE_VERSION;
	info.name = "io.containerd.runcage.v2";
	info.version = &version;
	return print(message_pack(arena, &info.base), err);
}

/* containerd passes them in the style of Go. */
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

static int run(struct arena *arena, int argc, char **argv, struct error *err)
{
	struct arguments arguments = {};

	shim.events_address = getenv("TTRPC_ADDRESS");
	opterr = 0;
	for (int flag; (flag = getopt_long_only(argc, argv, "+", flags, NULL)) != -1;) {
		switch (flag) {
		case 'n':
			shim.namespace = optarg;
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
			return print_info(arena, err);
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

	const char *action = optind == argc - 1 ? argv[optind] : NULL;
	if (text_is(action, "start"))
		read_bootstrap(arena, &arguments);
	if (text_is_empty(shim.namespace) || text_is_empty(arguments.id))
		return refuse(err, USAGE);
	if (text_is_empty(arguments.bundle) && !(arguments.bundle = path_resolve(arena, ".")))
		return fail(err, -errno, "find the bundle");
	if (text_is(action, "start"))
		return start(arena, &arguments, err);
	if (text_is(action, "delete"))
		return clean_up(arena, &arguments, err);
	return refuse(err, USAGE);
}

int main(int argc, char **argv)
{
	auto_arena struct arena arena = {};
	struct error err = {};

	title_prepare(argv);
	signal(SIGCHLD, SIG_DFL);
	umask(0022);
	if (run(&arena, argc, argv, &err) >= 0)
		return 0;
	fprintf(stderr, PROGRAM ": %s\n", err.message);
	return 1;
}
