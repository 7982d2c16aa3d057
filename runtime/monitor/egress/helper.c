#include "runtime/monitor/egress/helper.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/program.h"
#include "runtime/state/name_files.h"

#define PROGRAM_NAME "runcage-egress"
#define READY_WITHIN_MS 30000
#define STOP_WITHIN_MS 5000
#define REPORTS_AT_A_TIME 64
#define CATCH_UP_ROUNDS 16

static int open_network_of(const struct container *container)
{
	auto_close int pidfd = process_open(&container->record.init);
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/net", container->record.init.pid);
	auto_close int network = pidfd < 0 ? pidfd : open_at(AT_FDCWD, path, O_RDONLY);
	return network >= 0 && process_has_ended(pidfd) ? -ESRCH : take_fd(&network);
}

/* False if the container only joined `inner`. Otherwise `*path` is what its engine gave it. */
static bool made_network(const struct container *container, int inner, const char **path)
{
	const struct oci_namespace *entry = config_namespace(container->config, NAMESPACE_NETWORK);

	*path = entry ? entry->path : NULL;
	return !*path || !is_open_on(inner, *path);
}

/* By the namespace itself, as an image could bring along an annotation that names any pod. */
static int find_engine_network(const struct container *container, int inner, const char **path,
			       struct error *err)
{
	string_list ids = {};

	if (made_network(container, inner, path))
		return 0;
	if (container_list(container->arena, container->root, &ids, err) < 0)
		return err->code;
	for_each(id, ids) {
		auto_container struct container other = NO_CONTAINER;

		if (container_open(container->arena, container->root, *id, UNLOCKED, &other, err) <
		    0)
			continue;
		const char *link =
			arena_printf(container->arena, "/proc/%d/ns/net", other.record.init.pid);
		if (is_open_on(inner, link) && container_read_config(&other, err) == 0 &&
		    made_network(&other, inner, path))
			return 0;
	}
	return fail_saying(err, -ENOENT, "find the container that the network of %s was made for",
			   container->id);
}

/* In the order of enum egress_descriptor. It dials from the engine's network, or else from ours. */
static int open_inherited(struct egress_helper *helper, const struct container *container,
			  struct fd_list *inherited, struct error *err)
{
	const char *engine;
	int ends[2];

	while (inherited->count <= STDERR_FILENO)
		inherited->fds[inherited->count++] = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	for (int process = FROM_DIALER; process >= FROM_RELAY; process--) {
		if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
			return fail(err, -errno, "connect to " PROGRAM_NAME);
		helper->reports[process] = ends[0];
		inherited->fds[inherited->count++] = ends[1];
	}
	int inner = inherited->fds[inherited->count++] = open_network_of(container);
	if (inner < 0)
		return fail(err, inner, "open the network of container %s", container->id);
	if (find_engine_network(container, inner, &engine, err) < 0)
		return err->code;
	int outer = open_at(AT_FDCWD, engine ?: "/proc/self/ns/net", O_RDONLY);
	if (outer < 0)
		return fail(err, outer, "open the network to dial from, %s", engine ?: "ours");
	inherited->fds[inherited->count++] = outer;
	for (int file = 0; file < NAME_FILES; file++) {
		int fd = name_file_open_outer(container, file, engine != NULL, err);
		if (fd < 0)
			return fd;
		inherited->fds[inherited->count++] = fd;
	}
	return 0;
}

static string_list list_arguments(const struct container *container, const char *program)
{
	const struct profile *profile = container->profile;
	const string_list looked_up = name_files_read_looked_up(container);
	struct arena *arena = container->arena;
	string_list arguments = {};

	*array_push(arena, &arguments) = program;
	if (container_tier(container)->links_to_relay)
		*array_push(arena, &arguments) = EGRESS_LINKED;
	for_each(host, profile->allow_hosts)
		*array_push(arena, &arguments) = *host;
	*array_push(arena, &arguments) = EGRESS_RANGES_FOLLOW;
	for_each(range, profile->allow_private)
		*array_push(arena, &arguments) = *range;
	*array_push(arena, &arguments) = EGRESS_NAMES_FOLLOW;
	for_each(name, looked_up)
		*array_push(arena, &arguments) = *name;
	if (profile->inject_headers.count)
		*array_push(arena, &arguments) = EGRESS_INJECTED_FOLLOW;
	for_each(entry, profile->inject_headers)
		*array_push(arena, &arguments) =
			arena_printf(arena, "%s=%s", entry->key, entry->value);
	return arguments;
}

int egress_helper_spawn(struct egress_helper *helper, const struct container *container,
			struct audit_log *log, struct error *err)
{
	const struct profile *profile = container->profile;
	bool injects = profile->inject_headers.count > 0;
	const char *name = injects ? PROGRAM_NAME "-tls" : PROGRAM_NAME, *path;
	struct arena *arena = container->arena;
	struct secret_files *secrets = &helper->secrets;
	auto_fd_list struct fd_list inherited = {};
	int fds[EGRESS_FD_END + COUNT_OF(secrets->fds)];

	helper->log = log;
	helper->folder = container->dir;
	if (egress_rules_parse(arena, &profile->allow_hosts, &profile->allow_private,
			       &helper->rules, err) < 0 ||
	    companion_find(arena, name, &path, err) < 0 ||
	    (injects && secret_files_open(secrets, container, err) < 0) ||
	    open_inherited(helper, container, &inherited, err) < 0)
		return err->code;

	const string_list arguments = list_arguments(container, name);
	memcpy(fds, inherited.fds, EGRESS_FD_END * sizeof(*fds));
	memcpy(fds + EGRESS_FD_END, secrets->fds, sizeof(secrets->fds));
	pid_t pid = program_spawn(path, string_list_vector(arena, &arguments), (char *[]){NULL},
				  fds, EGRESS_FD_END + secrets->count, POSIX_SPAWN_SETPGROUP);
	helper->group = MAX(pid, 0);
	return pid < 0 ? fail(err, pid, "run %s", path) : 0;
}

/* False if there is none now. */
static bool receive_report(int *from, struct egress_report *report)
{
	ssize_t size = *from < 0 ? 0 : recv(*from, report, sizeof(*report), MSG_DONTWAIT);

	if (size != sizeof(*report)) {
		if (size >= 0 || errno != EAGAIN)
			close_fd(from);
		return false;
	}
	report->host[sizeof(report->host) - 1] = '\0';
	report->remote[sizeof(report->remote) - 1] = '\0';
	report->reason[sizeof(report->reason) - 1] = '\0';
	return true;
}

static void remember_name(struct egress_helper *helper, const struct egress_report *report)
{
	if (!helper->given)
		helper->given = calloc(EGRESS_MAX_LISTENERS, sizeof(*helper->given));
	if (!helper->given)
		return;

	struct given_address *given = &helper->given[helper->given_count++ % EGRESS_MAX_LISTENERS];
	bool valid = host_name_normalize(report->host, strlen(report->host), given->host);
	given->address = valid ? report->address : 0;
}

/* For a copy of the container, whose relay has to know them. */
static void store_names(const struct egress_helper *helper)
{
	auto_arena struct arena arena = {};
	string_list names = {};

	for (size_t back = MIN(helper->given_count, EGRESS_MAX_LISTENERS); back > 0; back--)
		*array_push(&arena, &names) =
			helper->given[(helper->given_count - back) % EGRESS_MAX_LISTENERS].host;
	name_files_write_looked_up(helper->folder, &names);
}

int egress_helper_await(struct egress_helper *helper, const struct container *container,
			struct error *err)
{
	int64_t deadline = clock_now_ms() + READY_WITHIN_MS;
	struct egress_report report;

	for (int process = FROM_DIALER; process >= FROM_RELAY; process--) {
		do {
			if (wait_readable(helper->reports[process], deadline) < 0 ||
			    clock_timeout(deadline) == 0 ||
			    !receive_report(&helper->reports[process], &report))
				return fail_saying(err, -ECHILD,
						   PROGRAM_NAME
						   " did not start; it needs the library c-ares%s",
						   helper->secrets.count ? ", and OpenSSL 3" : "");
			if (report.kind == REPORT_NAMED)
				remember_name(helper, &report);
		} while (report.kind == REPORT_NAMED || report.kind == REPORT_REFUSED);
		if (report.kind != REPORT_READY)
			return fail_saying(err, -EIO, "set up egress: %s", report.reason);
	}
	/* The last report was the relay's, with its block. */
	return name_files_set_resolver(container, report.address + EGRESS_RESOLVER, err);
}

const char *egress_helper_name(const struct egress_helper *helper, uint32_t address)
{
	for (size_t back = 1; back <= MIN(helper->given_count, EGRESS_MAX_LISTENERS); back++) {
		const struct given_address *given =
			&helper->given[(helper->given_count - back) % EGRESS_MAX_LISTENERS];
		if (given->address == address)
			return given->host;
	}
	return NULL;
}

static bool take_report(struct egress_helper *helper, int process)
{
	struct egress_report report;

	if (!receive_report(&helper->reports[process], &report))
		return false;
	bool allowed = report.kind == REPORT_ALLOWED && process == FROM_DIALER;
	if (report.kind == REPORT_REFUSED)
		denied_hosts_note(&helper->denied, &report);
	if (report.kind == REPORT_NAMED)
		remember_name(helper, &report);
	else if (allowed || report.kind == REPORT_REFUSED || report.kind == REPORT_ABANDONED)
		audit_log_connection(helper->log,
				     &(struct audited_connection){report.host, report.port, allowed,
								  .address = report.remote,
								  .reason = report.reason});
	return true;
}

bool egress_helper_advance(struct egress_helper *helper)
{
	size_t given_before = helper->given_count;
	bool more = true;

	for (int i = 0; more && i < REPORTS_AT_A_TIME; i++) {
		more = take_report(helper, FROM_DIALER);
		more |= take_report(helper, FROM_RELAY);
	}
	if (helper->given_count != given_before)
		store_names(helper);
	return more;
}

void egress_helper_tell_denied(struct egress_helper *helper, int64_t since_us, int file)
{
	/* Bounded, since a job may be causing more all the time. */
	for (int round = 0; round < CATCH_UP_ROUNDS && egress_helper_advance(helper); round++)
		continue;
	denied_hosts_write(&helper->denied, since_us, file);
}

void egress_helper_stop(struct egress_helper *helper)
{
	int64_t deadline = clock_now_ms() + STOP_WITHIN_MS;

	if (!helper->group)
		return;
	shutdown(helper->reports[FROM_RELAY], SHUT_WR);
	while ((helper->reports[FROM_RELAY] >= 0 || helper->reports[FROM_DIALER] >= 0) &&
	       clock_timeout(deadline) > 0) {
		struct pollfd fds[] = {{helper->reports[FROM_RELAY], POLLIN},
				       {helper->reports[FROM_DIALER], POLLIN}};

		poll(fds, COUNT_OF(fds), clock_timeout(deadline));
		egress_helper_advance(helper);
	}
	/* They are unreaped children, so the number is still theirs. */
	kill(-helper->group, SIGKILL);
	while (waitpid(-helper->group, NULL, __WALL) > 0)
		continue;
	helper->group = 0;
}

/* The new relay gives the names that were looked up the same addresses, as that of a copy does. */
int egress_helper_follow(struct egress_helper *helper, const struct container *container,
			 pid_t init, struct error *err)
{
	struct container restored = *container;
	int result = process_identify(init, &restored.record.init);

	if (result < 0)
		return fail(err, result, "identify the restored process");
	egress_helper_stop(helper);
	for_each_in_array(fd, helper->reports)
		close_fd(fd);
	helper->given_count = 0;
	arena_release(&helper->arena);
	restored.arena = &helper->arena;
	return egress_helper_spawn(helper, &restored, helper->log, err)
		       ?: egress_helper_await(helper, &restored, err);
}
