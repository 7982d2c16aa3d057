#include "shim/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/detach.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/state/container.h"
#include "shim/daemon.h"
#include "shim/process.h"
#include "shim/store.h"
#include "shim/ttrpc.h"

/* In runcage's state, so that only root gets in, and no hardened container can mount it. */
#define SOCKET_FOLDER DEFAULT_STATE_ROOT "/.shims"
#define SCHEME "unix://"

static int print(const void *bytes, size_t size, struct error *err)
{
	int result = write_all(STDOUT_FILENO, bytes, size);

	return result < 0 ? fail(err, result, "write the answer") : 0;
}

static int print_message(struct arena *arena, const ProtobufCMessage *message, struct error *err)
{
	ProtobufCBinaryData packed = message_pack(arena, message);

	return print(packed.data, packed.len, err);
}

/* The containers of a pod get the same path. A bad config is left for Create to explain. */
static const char *socket_path(struct arena *arena, const struct shim_arguments *arguments)
{
	auto_arena struct arena scratch = {};
	const char *path = path_absolute(&scratch, arguments->bundle, "config.json"), *pod = NULL;
	struct json *config;
	struct error ignored;

	if (json_read_file(&scratch, AT_FDCWD, path, &config, &ignored) >= 0)
		pod = json_get_text(json_get(config, "annotations"),
				    "io.kubernetes.cri.sandbox-id");
	const char *key = arena_printf(&scratch, "%s\n%s\n%s", arguments->address ?: "",
				       arguments->namespace, pod ?: arguments->id);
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

/* `*listener` stays -1 if a shim serves the path already. */
static int claim_socket(const char *path, int *listener, struct error *err)
{
	auto_close int lock = lock_sockets();

	if (lock < 0)
		return fail(err, lock, "open %s", SOCKET_FOLDER);
	if (is_served(path))
		return 0;
	*listener = unix_listen(path, SOCK_STREAM | SOCK_NONBLOCK);
	return *listener < 0 ? fail(err, *listener, "listen on %s", path) : 0;
}

int command_start(struct arena *arena, const struct shim_arguments *arguments, struct error *err)
{
	struct daemon_setup setup = {-1, socket_path(arena, arguments), arguments->namespace,
				     arguments->events_address};
	const char *address = arena_printf(arena, SCHEME "%s", setup.socket_path);

	/* containerd reads this file after a restart. */
	int result = replace_file_at(AT_FDCWD, "address", address, strlen(address), 0644);
	if (result < 0)
		return fail(err, result, "write the shim's address into the bundle");
	if (claim_socket(setup.socket_path, &setup.listener, err) < 0)
		return err->code;
	if (setup.listener >= 0) {
		result = detach_fork(program_invocation_short_name, -1);
		if (result == 0)
			return daemon_run(&setup, err);
		if (result < 0) {
			unlink(setup.socket_path);
			return fail(err, result, "fork the shim");
		}
	}
	ProtobufCBinaryData answer = bootstrap_answer(arena, arguments, address);
	return print(answer.data, answer.len, err);
}

static void print_warning(const char *message)
{
	fprintf(stderr, "%s\n", message);
}

int command_delete(struct arena *arena, const struct shim_arguments *arguments, struct error *err)
{
	Wire__DeleteResponse response = WIRE__DELETE_RESPONSE__INIT;
	Wire__Timestamp now = wire_time_now();

	/* containerd logs them. */
	warning_set_handler(print_warning);
	response.pid = store_init_pid(arena, arguments->bundle);
	if (store_remove(arena, arguments->bundle, err) < 0)
		return err->code;
	auto_close int lock = lock_sockets();
	/* A shim that lives takes this as its cue to forget the task. */
	if (lock >= 0)
		is_served(socket_path(arena, arguments));
	response.exit_status = KILLED_STATUS;
	response.exited_at = &now;
	return print_message(arena, &response.base, err);
}

int command_info(struct arena *arena, struct error *err)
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
	return print_message(arena, &info.base, err);
}
