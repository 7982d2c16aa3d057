#include "runtime/checkpoint/criu.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/process.h"
#include "base/program.h"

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
	auto_close int pidfd = criu_spawn(call, ends[1], err);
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
