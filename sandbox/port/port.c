#include "sandbox/port/port.h"

#include <sched.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/procfs.h"
#include "sandbox/session/waiting.h"

#define MAX_ERRNO 4095

int port_target_open(struct arena *arena, const struct session_address *address,
		     struct port_target *target, struct error *err)
{
	struct container *container = &target->container;
	struct session_settings settings;

	target->address = *address;
	int opened = container_open(arena, address->root, address->id, UNLOCKED, container, err);
	if (session_reopen_after_reboot(address, UNLOCKED, container, opened, err) < 0 ||
	    session_settings_read(container, &settings, err) < 0)
		return err->code;
	if (container_status(container) == STATUS_STOPPED)
		return fail_saying(err, -ESRCH, "session %s is stopped", address->id);
	if (!container->record.has_door)
		return refuse(err,
			      "session %s was opened by an older runcage, which forwards no ports",
			      address->id);
	return 0;
}

void port_target_close(struct port_target *target)
{
	container_close(&target->container);
}

/*
 * A closed connection would hold its port for a minute, in which a server without SO_REUSEADDR
 * could not be resumed. That wait is for packets that are delayed, and a loopback delays none.
 */
static void skip_time_wait(const struct container *container)
{
	if (!caller_is_host_root() || !container->record.loopback_only ||
	    container_tier(container)->has_own_kernel)
		return;
	auto_close int init = process_open(&container->record.init);
	auto_close int proc = procfs_open(&(struct error){});
	auto_close int home = open_at(proc, "thread-self/ns/net", O_RDONLY);

	if (home < 0 || setns(home, CLONE_NEWNET) < 0 || setns(init, CLONE_NEWNET) < 0)
		return;
	procfs_write(proc, "sys/net/ipv4/tcp_max_tw_buckets", "0");
	/* Going on in the wrong namespace would be worse than any error. */
	if (setns(home, CLONE_NEWNET) < 0)
		abort();
}

int port_connect(const struct port_target *target, uint16_t port, struct error *err)
{
	const struct frame request = {STREAM_VERSION, FRAME_REQUEST,
				      .request = {REQUEST_CONNECT, .port = port}};
	auto_arena struct arena arena = {};
	auto_session struct session session = NO_SESSION;

	if (session_enter(&arena, &target->address, LOCK_SHARED, &session, err) < 0)
		return err->code;
	if (container_is_deleted(&target->container))
		return fail_saying(err, -ESRCH, "session %s has ended", target->address.id);
	skip_time_wait(&session.container);
	auto_close int stream = container_connect(&session.container, -1, err);
	if (stream < 0)
		return stream;
	/* Under the lock, so that the init has this before it hears of the next pause. */
	int result = send_with_fds(stream, &request, sizeof(request), NULL, 0);
	return result < 0 ? port_fail(target, port, result, err) : take_fd(&stream);
}

int port_await(int stream)
{
	const int64_t deadline = clock_now_ms() + GUEST_PATIENCE_MS;
	char bytes[sizeof(struct frame)];
	struct frame answer;

	for (size_t size = 0; size < sizeof(bytes);) {
		int more = wait_readable(stream, deadline)
				   ?: or_errno(recv(stream, bytes + size, sizeof(bytes) - size,
						    MSG_DONTWAIT));
		if (more <= 0)
			return more < 0 ? more : -ECONNRESET;
		size += more;
	}
	if (frame_parse(bytes, sizeof(bytes), &answer) <= 0 || answer.type != FRAME_DONE ||
	    answer.done.error > 0 || answer.done.error < -MAX_ERRNO)
		return -EPROTO;
	return answer.done.error;
}

int port_fail(const struct port_target *target, uint16_t port, int code, struct error *err)
{
	if (code == -ECONNREFUSED)
		return fail_saying(err, code, "nothing listens on port %u in session %s", port,
				   target->address.id);
	return fail(err, code, "connect to port %u in session %s", port, target->address.id);
}
