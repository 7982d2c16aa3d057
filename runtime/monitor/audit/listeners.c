/*
 * Sees executions, connections and denied calls without root: the allowlist holds each such call
 * until it has been read here. The init has a seccomp listener, and so has each `exec`. CRIU could
 * not restore them, but CRIU needs root.
 */
#include <limits.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/process_status.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/monitor/audit/audit.h"

#define CALLS_AT_A_TIME 64
#define SMALLEST_PAGE 4096
/* Beside the descriptor in an epoll event's data. */
#define BEFORE_FIRST_EXECUTION (1ULL << 32)

int audit_listen(struct audit *audit, int listener, struct error *err)
{
	struct epoll_event event = {EPOLLIN, {.u64 = (unsigned)listener | BEFORE_FIRST_EXECUTION}};

	if (audit->listeners < 0)
		audit->listeners = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_ctl(audit->listeners, EPOLL_CTL_ADD, listener, &event) == 0)
		return 0;
	close_fd(&listener);
	return fail(err, -errno, "take the container's seccomp listener");
}

static bool read_memory(pid_t pid, uint64_t address, void *bytes, size_t size)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process.
	struct iovec ours = {bytes, size}, theirs = {(void *)address, size};

	return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

/* Gives as much as it can read, up to `most`, and returns whether that is all. */
static bool read_string(pid_t pid, uint64_t address, size_t most, struct buffer *text)
{
	while (text->size < most) {
		size_t size = MIN(SMALLEST_PAGE - address % SMALLEST_PAGE, most - text->size);
		char *room = buffer_reserve(text, size);
		size_t length =
			read_memory(pid, address, room, size) ? strnlen(room, size) : SIZE_MAX;

		buffer_commit(text, length == SIZE_MAX ? 0 : length);
		if (length != size)
			return length < size;
		address += size;
	}
	return false;
}

static void read_arguments(struct arena *arena, pid_t pid, uint64_t vector,
			   struct execution *execution)
{
	size_t room = 2 * (size_t)MAX_ARGUMENT_BYTES;

	for (uint64_t address; vector && !execution->truncated; vector += sizeof(address)) {
		auto_buffer struct buffer text = {};

		execution->truncated = !read_memory(pid, vector, &address, sizeof(address));
		if (execution->truncated || !address)
			return;
		execution->truncated = !read_string(pid, address, room, &text);
		*array_push(arena, &execution->arguments) = arena_string(arena, buffer_text(&text));
		room -= MIN(room, text.size + 1);
	}
}

/* Only where no link is on the way, since one may mean something else to the caller. */
static bool is_missing(pid_t pid, const char *path)
{
	auto_close int root = process_open_root(pid, "");
	auto_close int file =
		root < 0 || path[0] != '/'
			? -EINVAL
			: open_resolving(root, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
	return file == -ENOENT;
}

/* Returns the errno to answer with, or 0 to let the call go on. */
static int see_execution(struct audit *audit, const struct seccomp_notif *call)
{
	const __u64 *arguments = call->data.args + (call->data.nr == CALL_execveat);
	auto_arena struct arena arena = {};
	auto_buffer struct buffer path = {};
	pid_t pid = (pid_t)call->pid;

	/* A search of PATH is no execution. Answering it here keeps it from becoming one. */
	if (read_string(pid, arguments[0], PATH_MAX, &path) && is_missing(pid, buffer_text(&path)))
		return ENOENT;

	struct execution execution = {.name = path_last(buffer_text(&path))};
	read_arguments(&arena, pid, arguments[1], &execution);
	audit_execution(&audit->log, &execution);
	return 0;
}

/* Only the first thread of a process has a pidfd. */
static int open_process_of(pid_t thread)
{
	auto_buffer struct buffer status = {};

	return process_status_read(thread, &status)
		       ?: process_open_pid((pid_t)process_status_field(&status, "Tgid", 10));
}

static bool is_datagram_socket(pid_t thread, int number)
{
	auto_close int process = open_process_of(thread);
	auto_close int socket = process < 0 ? process : process_take_fd(process, number);
	int type = SOCK_STREAM;

	getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
	return type != SOCK_STREAM;
}

static void see_connection(struct audit *audit, const struct seccomp_notif *call)
{
	/* An IPv4 address is shorter, and has its family and its port in the same places. */
	struct sockaddr_in6 peer = {};
	pid_t pid = (pid_t)call->pid;

	if (read_memory(pid, call->data.args[1], &peer, MIN(sizeof(peer), call->data.args[2])) &&
	    (peer.sin6_family == AF_INET || peer.sin6_family == AF_INET6))
		audit_destination(audit, ip_address_of(&peer), ntohs(peer.sin6_port),
				  is_datagram_socket(pid, (int)call->data.args[0]));
}

static void answer_call(struct audit *audit, struct epoll_event event)
{
	int listener = (int)(uint32_t)event.data.u64, error = 0;
	struct seccomp_notif call = {};

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	bool executes = call.data.nr == CALL_execve || call.data.nr == CALL_execveat;
	if (executes && event.data.u64 & BEFORE_FIRST_EXECUTION) {
		epoll_ctl(audit->listeners, EPOLL_CTL_MOD, listener,
			  &(struct epoll_event){EPOLLIN, {.u64 = listener}});
	} else if (executes) {
		error = see_execution(audit, &call);
	} else if (call.data.nr == CALL_connect) {
		see_connection(audit, &call);
	} else {
		audit_log_simple(&audit->log, AUDIT_SYSCALL_DENIED, "syscall",
				 syscall_name(call.data.nr));
		error = EPERM;
	}
	/* It fails only if the caller has been killed or interrupted meanwhile. */
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){call.id, .error = -error,
					   .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

void listeners_advance(struct audit *audit)
{
	const int set = audit->listeners;
	struct epoll_event event;

	for (int i = 0; set >= 0 && i < CALLS_AT_A_TIME && epoll_wait(set, &event, 1, 0) == 1;
	     i++) {
		int listener = (int)(uint32_t)event.data.u64;

		if (event.events & EPOLLIN) {
			answer_call(audit, event);
		} else if (event.events & EPOLLHUP) {
			epoll_ctl(set, EPOLL_CTL_DEL, listener, NULL);
			close(listener);
		}
	}
}
