#include "runtime/monitor/egress/helper.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/program.h"
#include "runtime/monitor/egress/networks.h"
#include "runtime/state/name_files.h"

#define PROGRAM_NAME "runcage-egress"
#define READY_WITHIN_MS 30000
#define STOP_WITHIN_MS 5000
#define REPORTS_AT_A_TIME 64
#define INHERITED_COUNT (EGRESS_FD_END - EGRESS_FD_DIALER_REPORTS)

static int open_inherited(struct egress_helper *helper, const struct container *container,
			  struct fd_list *inherited, struct error *err)
{
	static const int order[] = {FROM_DIALER, FROM_RELAY};
	static const enum name_file files[] = {NAME_FILE_RESOLV_CONF, NAME_FILE_HOSTS};
	int ends[2];
	bool from_engine;

	for_each_in_array(process, order) {
		if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
			return fail(err, -errno, "connect to " PROGRAM_NAME);
		helper->reports[*process] = ends[0];
		inherited->fds[inherited->count++] = ends[1];
	}
	if (egress_open_networks(container, &ends[0], &ends[1], &from_engine, err) < 0)
		return err->code;
	for_each_in_array(network, ends)
		inherited->fds[inherited->count++] = *network;
	for_each_in_array(file, files) {
		int fd = name_file_open_outer(container, *file, from_engine, err);
		if (fd < 0)
			return fd;
		inherited->fds[inherited->count++] = fd;
	}
	return 0;
}

static int spawn(const char *path, char **arguments, const struct fd_list *inherited, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int above = EGRESS_FD_END;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	/* Out of the way first, since one may be where another is to go. */
	for (int i = 0; i < INHERITED_COUNT; i++)
		above = MAX(above, inherited->fds[i] + 1);
	for (int i = 0; i < INHERITED_COUNT; i++)
		posix_spawn_file_actions_adddup2(&actions, inherited->fds[i], above + i);
	for (int i = 0; i < INHERITED_COUNT; i++)
		posix_spawn_file_actions_adddup2(&actions, above + i, EGRESS_FD_DIALER_REPORTS + i);
	posix_spawn_file_actions_addclosefrom_np(&actions, EGRESS_FD_END);

	int result = -posix_spawn(pid, path, &actions, &attributes, arguments, (char *[]){NULL});
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return result;
}

int egress_helper_spawn(struct egress_helper *helper, const struct container *container,
			struct audit_log *log, struct error *err)
{
	const struct profile *profile = container->profile;
	struct arena *arena = container->arena;
	auto_fd_list struct fd_list inherited = {};
	string_list arguments = {};
	const char *path;

	helper->log = log;
	helper->folder = container->dir;
	if (egress_rules_parse(arena, &profile->allow_hosts, &profile->allow_private,
			       &helper->rules, err) < 0 ||
	    companion_find(arena, PROGRAM_NAME, &path, err) < 0 ||
	    open_inherited(helper, container, &inherited, err) < 0)
		return err->code;

	*array_push(arena, &arguments) = PROGRAM_NAME;
	for_each(host, profile->allow_hosts)
		*array_push(arena, &arguments) = *host;
	*array_push(arena, &arguments) = EGRESS_RANGES_FOLLOW;
	for_each(range, profile->allow_private)
		*array_push(arena, &arguments) = *range;
	*array_push(arena, &arguments) = EGRESS_NAMES_FOLLOW;
	const string_list looked_up = name_files_read_looked_up(container);
	for_each(name, looked_up)
		*array_push(arena, &arguments) = *name;
	int result = spawn(path, string_list_vector(arena, &arguments), &inherited, &helper->group);
	return result < 0 ? fail(err, result, "run %s", path) : 0;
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
						   PROGRAM_NAME " did not start; "
								"it needs the library c-ares");
			if (report.kind == REPORT_NAMED)
				remember_name(helper, &report);
		} while (report.kind == REPORT_NAMED || report.kind == REPORT_REFUSED);
		if (report.kind != REPORT_READY)
			return fail_saying(err, -EIO, "set up egress: %s", report.reason);
	}
	helper->block = report.address;
	return name_files_set_resolver(container, helper->block + EGRESS_RESOLVER, err);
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
	if (report.kind == REPORT_NAMED)
		remember_name(helper, &report);
	else if (allowed || report.kind == REPORT_REFUSED)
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
