/* runcage serve: reads what the operator has given, and hands it to the broker. */
#include <netdb.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/worker.h"
#include "cli/output.h"
#include "runtime/monitor/egress/secret_files.h"
#include "sandbox/storage/home_layout.h"
#include "sandbox/storage/store.h"
#include "server/broker/sweep.h"

#define DEFAULT_ADDRESS "127.0.0.1"
#define DEFAULT_PORT "7070"
#define DEFAULT_QUOTA 1000
#define DEFAULT_CAPACITY 2000
/* For a server that has just been killed. */
#define LOCK_WITHIN_MS 2000

const struct command *const all_commands[] = {&serve_command, &mcp_command, NULL};

struct greeting {
	const char *url;
	/* NULL unless the server has made it. */
	const char *key;
};

static void greet(void *context)
{
	const struct greeting *greeting = context;

	if (greeting->key)
		dprintf(STDOUT_FILENO,
			"export E2B_API_URL=%s\nexport E2B_SANDBOX_URL=%s\nexport E2B_API_KEY=%s\n",
			greeting->url, greeting->url, greeting->key);
	else
		dprintf(STDOUT_FILENO, "listening on %s\n", greeting->url);
}

static int check_options(struct arena *arena, const struct serve_options *options,
			 struct error *err)
{
	char name[HOST_NAME_SIZE], *host, *port;

	if (!options->tls_certificate != !options->tls_key)
		return refuse(err, "--tls-cert and --tls-key go together");
	if (options->peers.count > MAX_REPLICAS || !options->peers.count != !options->replica.set ||
	    (options->replica.set && options->replica.value >= options->peers.count))
		return refuse(err, "--replica is the number of one --peer, from 0, of up to %d",
			      MAX_REPLICAS);
	if (options->peers.count && !options->keys)
		return refuse(err, "--peer needs --keys, since the replicas have to share theirs");
	for_each(peer, options->peers)
		if (split_address(arena, *peer, &host, &port, err) < 0)
			return fail_within(err, "--peer");
	for_each(domain, options->domains)
		if (!host_name_normalize(*domain, strlen(*domain), name))
			return refuse(err, "--domain: \"%s\" is not a name without a port",
				      *domain);
	return 0;
}

/* Returns its lock. */
static int open_folder(struct server *server, struct error *err)
{
	struct arena *arena = server->call->arena;
	const char *root = path_clean(arena, server->call->global->root), *all;

	if (store_folder(arena, "server", &all, err) < 0)
		return err->code;
	server->folder = path_absolute(arena, all, home_hash(arena, root));
	int result = make_directories(entry_path(arena, server, ""), 0700)
			     ?: make_directories(
					path_absolute(arena, server->folder, HEADERS_FOLDER), 0700);
	auto_close int lock = result ?: open_at(AT_FDCWD, server->folder, O_DIRECTORY);
	if (lock < 0)
		return fail(err, lock, "make %s", server->folder);
	if (lock_until(lock, LOCK_EX, clock_now_ms() + LOCK_WITHIN_MS) < 0)
		return fail_saying(err, -EBUSY,
				   "another server has the state root %s; give this one "
				   "its own with --root",
				   root);
	return take_fd(&lock);
}

static int listen_at(const struct addrinfo *address)
{
	auto_close int fd =
		or_errno(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
	return or_errno(bind(fd, address->ai_addr, address->ai_addrlen))
		       ?: or_errno(listen(fd, SOMAXCONN)) ?: take_fd(&fd);
}

static int open_listener(struct arena *arena, const struct serve_options *options, const char **url,
			 struct error *err)
{
	const struct addrinfo hints = {AI_PASSIVE, .ai_socktype = SOCK_STREAM};
	const char *given = options->listen ?: DEFAULT_ADDRESS ":" DEFAULT_PORT;
	char *host, *port, name[NI_MAXHOST], number[NI_MAXSERV];
	struct sockaddr_storage bound = {};
	socklen_t size = sizeof(bound);
	struct addrinfo *found;

	if (split_address(arena, given, &host, &port, err) < 0)
		return fail_within(err, "--listen");
	int error = getaddrinfo(*host ? host : DEFAULT_ADDRESS, port, &hints, &found);
	if (error)
		return refuse(err, "--listen %s: %s", given, gai_strerror(error));
	auto_close int fd = listen_at(found);
	freeaddrinfo(found);
	if (fd < 0 || getsockname(fd, (struct sockaddr *)&bound, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&bound, size, name, sizeof(name), number, sizeof(number),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return fail(err, fd, "listen on %s", given);
	const char *shown = text_is(name, "0.0.0.0") ? DEFAULT_ADDRESS
			    : text_is(name, "::")    ? "[::1]"
			    : strchr(name, ':')	     ? arena_printf(arena, "[%s]", name)
						     : name;
	*url = arena_printf(arena, "http%s://%s:%s", options->tls_key ? "s" : "",
			    options->domains.count ? options->domains.items[0] : shown, number);
	return take_fd(&fd);
}

static int prepare_front(const struct server *server, struct front_launch *front,
			 struct greeting *greeting, struct error *err)
{
	const struct serve_options *options = server->call->options;
	const char *const files[] = {options->tls_certificate, options->tls_key};
	struct arena *arena = server->call->arena;
	struct fd_list *fds = &front->fds;

	front->arguments =
		split_words(arena, arena_printf(arena, "runcage-front serve %ju %zu",
						(uintmax_t)server->replica, server->peers.count));
	for_each(domain, options->domains)
		*array_push(arena, &front->arguments) = *domain;
	const int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	*fds = (struct fd_list){{null, null, STDERR_FILENO, -1,
				 open_listener(arena, options, &greeting->url, err), null, null},
				FRONT_FD_END};
	if (fds->fds[FRONT_FD_LISTENER] < 0)
		return err->code;
	for (int i = 0; i < 2 && files[i]; i++)
		if ((fds->fds[FRONT_FD_CERTIFICATE + i] =
			     secret_file_copy(files[i], MAX_PEM_BYTES, err)) < 0)
			return err->code;
	return 0;
}

/* So that a template's paths start there. Those of the global options have to stay good. */
static int enter_templates(struct invocation *call, const char *folder, struct error *err)
{
	struct global_options *global = arena_new(call->arena, struct global_options);

	*global = *call->global;
	call->global = global;
	if (global->criu)
		global->criu = program_find(call->arena, global->criu) ?: global->criu;
	if (global->profile && strpbrk(global->profile, "/."))
		global->profile = path_resolve(call->arena, global->profile) ?: global->profile;
	return chdir(folder ?: "/") < 0 ? fail(err, -errno, "--templates %s", folder) : 0;
}

struct share {
	const struct server *server;
	size_t first;
};

static void hibernate_share(void *context, int parent)
{
	const struct share *share = context;

	(void)parent;
	_exit(!sweep_hibernate(share->server, share->first, SWEEPERS));
}

static int hibernate_all(const struct server *server, struct error *err)
{
	struct worker workers[SWEEPERS];
	bool has_failed = false;
	size_t count = 0;

	while (count < SWEEPERS &&
	       worker_start(&(struct job){hibernate_share, &(struct share){server, count}},
			    &workers[count], err) == 0)
		count++;
	/* Each dump has its own deadline. */
	for (size_t i = 0; i < count; i++) {
		int status;
		has_failed |= waitpid(workers[i].pid, &status, 0) < 0 || status != 0;
	}
	if (count < SWEEPERS)
		return err->code;
	return has_failed ? fail_saying(err, -EIO, "not every sandbox has hibernated") : 0;
}

int serve_run(const struct invocation *given, struct error *err)
{
	const struct serve_options *options = given->options;
	struct invocation call = *given;
	struct server server = {&call,
				.quota = options->quota.set ? options->quota.value : DEFAULT_QUOTA,
				options->capacity.set ? options->capacity.value : DEFAULT_CAPACITY,
				options->replica.value, options->peers};
	struct greeting greeting = {};
	struct front_launch front = {.ready = greet, .context = &greeting};
	auto_close int lock = check_options(call.arena, options, err) ?: open_folder(&server, err);
	struct error later;

	if (lock < 0 ||
	    (options->keys ? keys_read(&server, options->keys, err)
			   : keys_provide(&server, &greeting.key, err)) < 0 ||
	    prepare_front(&server, &front, &greeting, err) < 0 ||
	    enter_templates(&call, options->templates, err) < 0 ||
	    templates_read(&server, options->templates, err) < 0)
		return err->code;
	int result = templates_warm_up(&server, err) ?: broker_run(&server, &front, err);
	if (options->hibernate_on_stop && result == 0)
		result = hibernate_all(&server, err);
	if (templates_delete_pools(&server, &later) < 0)
		warning("%s", later.message);
	return result;
}
