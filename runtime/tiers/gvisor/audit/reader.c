/* runcage-audit under gVisor: reads the kernel's connection, without privileges. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "base/socket.h"
#include "runtime/linux/seccomp/filter.h"
#include "runtime/tiers/gvisor/audit/audit.h"
#include "runtime/tiers/gvisor/audit/decoder.h"

/* More than a socket takes by default. A larger message counts as dropped. */
#define MAX_MESSAGE_BYTES (256 << 10)
/* More than a socket holds, and still an end while the workload keeps it full. */
#define MESSAGES_AT_A_TIME 4096

struct reader {
	struct watch monitor, init, kernel;
	struct gvisor_decoder decoder;
	char *message;
	bool is_done, is_misled;
};

static void report(void *context, const struct activity *activity, const struct buffer *text)
{
	struct reader *reader = context;

	if (activity_send(reader->monitor.fd, activity, text->bytes, text->size) < 0)
		reader->is_done = true;
}

static void read_kernel(void *context)
{
	struct reader *reader = context;

	for (int i = 0; i < MESSAGES_AT_A_TIME && reader->kernel.fd >= 0 && !reader->is_done; i++) {
		ssize_t size = recv(reader->kernel.fd, reader->message, MAX_MESSAGE_BYTES,
				    MSG_DONTWAIT | MSG_TRUNC);

		if (size < 0 && errno == EAGAIN)
			return;
		if (size == 0)
			watch_close(&reader->kernel);
		else if (size > MAX_MESSAGE_BYTES)
			report(reader, &(struct activity){ACTIVITY_LOST, .count = 1},
			       &(struct buffer){});
		else if (size > 0 && !gvisor_decode(&reader->decoder, reader->message, size))
			reader->is_done = reader->is_misled = true;
	}
}

/* gVisor has been started anew. The one before it has ended, and may have left its last words. */
static void take_connection(void *context)
{
	struct reader *reader = context;
	auto_fd_list struct fd_list received = {};

	while (reader->init.fd >= 0) {
		int size = receive_with_fds(reader->init.fd, &(char){0}, 1, &received);

		if (size == -EAGAIN)
			return;
		if (size <= 0 || received.count != 1) {
			watch_close(&reader->init);
			return;
		}
		read_kernel(reader);
		watch_close(&reader->kernel);
		gvisor_decoder_reset(&reader->decoder);
		reader->kernel.fd = take_fd(&received.fds[0]);
		watch_for(&reader->kernel, POLLIN);
	}
}

static void catch_up(void *context)
{
	struct reader *reader = context;

	if (recv(reader->monitor.fd, &(char){0}, 1, 0) <= 0) {
		reader->is_done = true;
		return;
	}
	take_connection(reader);
	read_kernel(reader);
	if (!reader->is_done)
		report(reader, &(struct activity){ACTIVITY_CAUGHT_UP}, &(struct buffer){});
}

int gvisor_report_activity(int state_dir, int monitor, struct error *err)
{
	static const struct permission permissions[] = {{SYS_recvmsg}};
	auto_arena struct arena arena = {};
	struct reader *reader = arena_new(&arena, struct reader);
	int init = unix_connect(
		arena_printf(&arena, "/proc/self/fd/%d/" GVISOR_AUDIT_SOCKET, state_dir),
		SOCK_SEQPACKET | SOCK_NONBLOCK);

	close(state_dir);
	if (init < 0)
		return fail(err, init, "reach the container's init");
	if (confine(permissions, COUNT_OF(permissions), err) < 0)
		return err->code;
	reader->monitor = (struct watch){monitor, catch_up, reader};
	reader->init = (struct watch){init, take_connection, reader};
	reader->kernel = (struct watch){-1, read_kernel, reader};
	reader->decoder.report = report;
	reader->decoder.context = reader;
	reader->message = arena_alloc(&arena, MAX_MESSAGE_BYTES, 1);
	watch_for(&reader->monitor, POLLIN);
	watch_for(&reader->init, POLLIN);
	while (!reader->is_done)
		loop_turn();
	return reader->is_misled ? fail_saying(err, -EBADMSG, "gVisor sent a broken report") : 0;
}
