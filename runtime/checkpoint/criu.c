#include "runtime/checkpoint/criu.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/checkpoint/owner/owner.h"
#include "runtime/checkpoint/tar/tar.h"

#define LARGEST_RESPONSE 8192
#define OLDEST_MAJOR 4
#define OLDEST_MINOR 1
#define LARGEST_LOG (64 << 20)
#define LOG_MENTION " (its log is "

int criu_locate(struct arena *arena, const char *choice, const char **program, struct error *err)
{
	const char *name = text_is_empty(choice) ? "criu" : choice;

	*program = program_find(arena, name);
	if (!*program)
		return fail_saying(
			err, -ENOENT,
			"CRIU is missing: there is no program \"%s\"; install CRIU, or name it with --criu",
			name);
	return 0;
}

static int become_criu(const struct criu_call *call, const struct fd_list *tasks, int channel,
		       struct error *err)
{
	char *const arguments[] = {"criu", "swrk", arena_printf(call->arena, "%d", channel), NULL};
	char *const environment[] = {
		arena_printf(call->arena, "PATH=" TAR_FOLDER ":%s",
			     program_search_path(call->arena)),
		arena_printf(call->arena, TAR_KEEPS_TRUSTED "=%d", call->keeps_trusted_attributes),
		/* If runcage-tar cannot be run, the search goes on to the host's tar. This stops
		   that. */
		"TAR_OPTIONS=--runcage-tar-could-not-be-run",
		call->namespace_owner ? "LD_PRELOAD=" STAGE_PATH "/" OWNER_LIBRARY : NULL,
		arena_printf(call->arena, OWNER_VARIABLE "=%u", call->namespace_owner),
		NULL,
	};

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

	const Criu__Options *options = call->request.options;
	auto_close int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	int log = call->log >= 0 ? call->log : null;
	result = null < 0 ? null : process_set_streams((const int[]){null, log, log});
	result = result ?: or_errno(fcntl(channel, F_SETFD, 0));
	for (size_t i = 0; options && i < options->n_inherited; i++)
		result = result ?: or_errno(fcntl(options->inherited[i]->fd, F_SETFD, 0));
	if (result < 0)
		return fail(err, result, "hand descriptors to CRIU");
	execve(call->program, arguments, environment);
	return fail(err, -errno, "run %s", call->program);
}

/* Returns a pidfd once the program has been executed. */
static int spawn_criu(struct criu_call *call, int channel, struct error *err)
{
	auto_fd_list struct fd_list tasks = {};
	auto_close int cgroup = -1;
	auto_close int pidfd = -1;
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
		become_criu(call, &tasks, channel, err);
		write_all(report, err, sizeof(*err));
		_exit(1);
	}
	close_fd(&report);
	if (TEMP_FAILURE_RETRY(read(failures, err, sizeof(*err))) != sizeof(*err))
		return take_fd(&pidfd);
	process_reap(pidfd);
	return fail_within(err, "start CRIU");
}

static void *allocate(void *arena, size_t size)
{
	return arena_alloc(arena, 1, size);
}

static void leave_to_arena(void *arena, void *pointer)
{
	(void)arena, (void)pointer;
}

ProtobufCAllocator criu_allocator(struct arena *arena)
{
	return (ProtobufCAllocator){allocate, leave_to_arena, arena};
}

/* `*response` is NULL if CRIU went without one. */
static int ask(const struct criu_call *call, const Criu__Request *request,
	       const Criu__Response **response, struct error *err)
{
	uint8_t *packed = arena_alloc(call->arena, criu__request__get_packed_size(request), 1);
	ProtobufCAllocator allocator = criu_allocator(call->arena);
	auto_fd_list struct fd_list unasked = {};
	uint8_t answer[LARGEST_RESPONSE];

	*response = NULL;
	if (send_with_fds(call->channel, packed, criu__request__pack(request, packed), NULL, 0) < 0)
		return 0;
	int answered = criu_await(call, err);
	if (answered <= 0)
		return answered;
	int size = receive_with_fds(call->channel, answer, sizeof(answer), &unasked);
	if (size > 0)
		*response = criu__response__unpack(&allocator, size, answer);
	return 0;
}

/* Fails if CRIU or a notification was refused, or if CRIU has to be stopped. */
static int converse(struct criu_call *call, const Criu__Response **last, struct error *err)
{
	Criu__Request greeting = CRIU__REQUEST__INIT, reply = CRIU__REQUEST__INIT;
	struct error refusal = {};

	greeting.kind = CRIU__KIND__VERSION;
	greeting.has_more_follows = greeting.more_follows = true;
	int result = ask(call, &greeting, last, err);
	if (result < 0 || !*last || !(*last)->version)
		return result;
	int major = call->major_version = (*last)->version->major;
	int minor = call->minor_version = (*last)->version->minor;
	/* An older one dumps what it cannot restore. */
	if (major < OLDEST_MAJOR || (major == OLDEST_MAJOR && minor < OLDEST_MINOR))
		return fail_saying(err, -ENOTSUP,
				   "%s is CRIU %d.%d, and runcage needs %d.%d or later",
				   call->program, major, minor, OLDEST_MAJOR, OLDEST_MINOR);

	reply.kind = CRIU__KIND__NOTIFY;
	reply.has_go_on = true;
	result = ask(call, &call->request, last, err);
	while (result == 0 && *last && (*last)->kind == CRIU__KIND__NOTIFY && (*last)->event) {
		const Criu__Event *event = (*last)->event;
		if (refusal.code == 0 && call->notified)
			refusal.code =
				call->notified(call->context, event->name, event->pid, &refusal);
		reply.go_on = refusal.code == 0;
		result = ask(call, &reply, last, err);
	}
	if (refusal.code < 0)
		*err = refusal;
	return refusal.code ?: result;
}

/* `status` is CRIU's own, or 0 if it was ended from here. */
static int explain_failure(const struct criu_call *call, const Criu__Response *last, int status,
			   struct error *err)
{
	auto_buffer struct buffer log = {};
	int code = -EIO;

	if (call->log >= 0 && lseek(call->log, 0, SEEK_SET) == 0)
		read_all(call->log, LARGEST_LOG, &log);
	const char *cause = criu_log_cause(call->arena, buffer_text(&log), &code);
	/* On a full disk, the log is empty. */
	if (!cause && last)
		cause = criu_log_cause(call->arena, last->error_text ?: "", &code);
	if (!last && status > 128) {
		cause = arena_printf(call->arena, "it was killed by SIG%s",
				     sigabbrev_np(status - 128) ?: "NAL");
		code = -EIO;
	}
	if (!cause)
		cause = "it gave no reason; `runcage doctor` checks whether it works here";
	if (!call->log_path)
		return fail_saying(err, code, "CRIU failed: %s", cause);
	return fail_saying(err, code, "CRIU failed: %s" LOG_MENTION "%s)", cause, call->log_path);
}

void criu_forget_log(struct error *err)
{
	char *last = NULL;

	for (char *found = err->message; (found = strstr(found, LOG_MENTION)); found++)
		last = found;
	if (last)
		*last = '\0';
}

/*
 * CRIU would go on alone. The guard has all of the caller's descriptors, and so keeps its locks
 * until CRIU has ended, and keeps CRIU from learning of the death too early.
 */
static void see_criu_out(void *context)
{
	struct criu_call *call = context;

	if (call->take_over)
		call->take_over(call->context);
	close_fd(&call->channel);
	criu_await_end(call);
}

int criu_run(struct criu_call *call, struct error *err)
{
	const Criu__Response *last = NULL;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "make a socket for CRIU");
	auto_close int channel = ends[0];
	auto_close int pidfd = spawn_criu(call, ends[1], err);
	close(ends[1]);
	if (pidfd < 0)
		return pidfd;

	call->channel = channel;
	call->pidfd = pidfd;
	auto_dismiss int guard = guard_start(see_criu_out, call, NULL, err);
	int result = guard < 0 ? guard : converse(call, &last, err);
	/* Closing it would not do, as the guard has a copy. */
	shutdown(channel, SHUT_RDWR);
	if (result < 0 && !last)
		criu_stop(call);
	else
		criu_await_end(call);
	/* What waits for a dead disk outlasts even SIGKILL. */
	int status = process_has_ended(pidfd) ? process_reap(pidfd) : 0;
	if (result == CRIU_IS_STUCK)
		return explain_failure(call, NULL, 0, err);
	if (result < 0)
		return result;
	return last && last->success ? 0 : explain_failure(call, last, status, err);
}
