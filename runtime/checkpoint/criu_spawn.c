/* Starts CRIU: by executing it, or as a fork of a zygote. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/memory/zygote.h"
#include "runtime/checkpoint/preload/preload.h"
#include "runtime/checkpoint/tar/tar.h"

/* What CRIU starts with. */
struct outfit {
	int channel;
	string_list environment;
	fd_array fds;
};

static struct outfit make_outfit(const struct criu_call *call, int channel)
{
	const Criu__Options *options = call->request.options;
	struct arena *arena = call->arena;
	struct outfit outfit = {channel};
	const char *const variables[] = {
		arena_printf(arena, "PATH=" TAR_FOLDER ":%s", program_search_path(arena)),
		arena_printf(arena, TAR_KEEPS_TRUSTED "=%d", call->keeps_trusted_attributes),
		/* If runcage-tar cannot be run, the search goes on to the host's tar. This stops
		   that. */
		"TAR_OPTIONS=--runcage-tar-could-not-be-run",
		arena_printf(arena, OWNER_VARIABLE "=%u", call->namespace_owner),
	};
	const int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, channel};

	for_each_in_array(variable, variables)
		*array_push(arena, &outfit.environment) = *variable;
	for_each_in_array(fd, fds)
		*array_push(arena, &outfit.fds) = *fd;
	for (size_t i = 0; options && i < options->n_inherited; i++)
		*array_push(arena, &outfit.fds) = options->inherited[i]->fd;
	if (call->preloads)
		*array_push(arena, &outfit.environment) =
			"LD_PRELOAD=" STAGE_PATH "/" PRELOAD_LIBRARY;
	if (call->layout && !call->zygote) {
		*array_push(arena, &outfit.environment) =
			arena_printf(arena, TABLE_VARIABLE "=%d", call->layout->fd);
		*array_push(arena, &outfit.fds) = call->layout->fd;
	}
	if (call->pager) {
		*array_push(arena, &outfit.environment) =
			arena_printf(arena, PAGER_VARIABLE "=%d", call->pager);
		*array_push(arena, &outfit.fds) = call->pager;
	}
	return outfit;
}

static int get_ready(const struct criu_call *call, const struct outfit *outfit,
		     const struct fd_list *tasks, struct error *err)
{
	/* An interrupt from the terminal must not stop CRIU while its code runs in the workload. */
	setsid();
	umask(0077);
	process_reset_signals();
	if (close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return fail(err, -errno, "keep descriptors from CRIU");
	int result = cgroup_enter(tasks, err);
	if (result == 0 && call->stage.mounts.count > 0)
		result = stage_enter(&call->stage, err);
	if (result == 0 && call->prepare)
		result = call->prepare(call->context, err);
	if (result < 0)
		return result;

	auto_close int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	int log = call->log >= 0 ? call->log : null;
	result = null < 0 ? null : process_set_streams((const int[]){null, log, log});
	for_each(fd, outfit->fds)
		result = result ?: or_errno(fcntl(*fd, F_SETFD, 0));
	return result < 0 ? fail(err, result, "hand descriptors to CRIU") : 0;
}

/* With a zygote it only stands model, until it is killed. */
static int become_criu(const struct criu_call *call, const struct outfit *outfit, int report,
		       struct error *err)
{
	char *const arguments[] = {"criu", "swrk", arena_printf(call->arena, "%d", outfit->channel),
				   NULL};

	if (call->zygote) {
		close(report);
		pause();
	} else {
		execve(call->program, arguments,
		       string_list_vector(call->arena, &outfit->environment));
	}
	return fail(err, -errno, "run %s", call->program);
}

int criu_spawn(struct criu_call *call, int channel, struct error *err)
{
	const struct outfit outfit = make_outfit(call, channel);
	auto_fd_list struct fd_list tasks = {};
	auto_close int cgroup = -1;
	auto_dismiss int pidfd = -1;
	pid_t parent = getpid();
	int ends[2];

	if (call->cgroup &&
	    cgroup_open_for_exec(call->cgroup, &(string_list){}, 0, &cgroup, &tasks, err) < 0)
		return fail_within(err, "start CRIU");
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, -errno, "start CRIU");
	auto_close int failures = ends[0];
	auto_close int report = ends[1];

	call->pid = process_clone(0, cgroup, &pidfd);
	if (call->pid < 0)
		return fail(err, call->pid, "start CRIU");
	if (call->pid == 0) {
		if (call->zygote && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
			_exit(1);
		if (get_ready(call, &outfit, &tasks, err) == 0)
			become_criu(call, &outfit, report, err);
		write_all(report, err, sizeof(*err));
		_exit(1);
	}
	close_fd(&report);
	if (TEMP_FAILURE_RETRY(read(failures, err, sizeof(*err))) == sizeof(*err))
		return fail_within(err, "start CRIU");
	if (!call->zygote)
		return take_fd(&pidfd);
	const struct zygote_model model = {
		pidfd, cgroup, &tasks, call->keyring, &outfit.environment, &outfit.fds, channel};
	return zygote_fork(call->zygote, call->layout, &model, &call->pid, err);
}
