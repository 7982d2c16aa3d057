/* The init's share of an audit: it has runsc connect, and hands the connection on. */
#include <sys/socket.h>

#include "base/file.h"
#include "runtime/tiers/gvisor/audit/audit.h"
#include "runtime/tiers/gvisor/gvisor.h"

#define POINTS_FILE "trace-points.json"
#define SINK GVISOR_STAGE "/sink"

/* A protobuf message whose first field, the version, is 1. */
static const char greeting[] = {1 << 3, 1};

static struct {
	/* Where runsc connects, and where runcage-audit does. */
	struct watch sink, readers;
	/* From runsc until it has been greeted; then gVisor's kernel has the other end. */
	struct watch newcomer;
	int kernel, reader;
} held = {.sink.fd = -1, .newcomer.fd = -1, .kernel = -1, .reader = -1};

static int plan_audit(struct arena *arena, struct plan *plan, struct gvisor_plan *gvisor,
		      struct error *err)
{
	(void)arena;
	(void)gvisor;
	if (plan->profile->unenforced)
		return tier_refuse(plan->tier, "a dry run (\"enforce\": false)", err);
	return 0;
}

static int open_audit(struct child *child, struct error *err)
{
	int *listener = &child->tier_fds[GVISOR_FD_AUDIT];

	if (!child->plan->profile->audit)
		return 0;
	*listener = unix_listen(arena_printf(child->arena, "/proc/self/fd/%d/" GVISOR_AUDIT_SOCKET,
					     child->state_dir),
				SOCK_SEQPACKET | SOCK_NONBLOCK);
	return *listener < 0 ? fail(err, *listener, "make the audit's socket") : 0;
}

static int stage_audit(struct child *child, int stage, struct oci_config *guest, struct error *err)
{
	struct json *config;

	(void)guest;
	if (!child->plan->profile->audit)
		return 0;
	if (gvisor_trace_points(child->arena, child->plan, SINK, &config, err) < 0)
		return err->code;
	int result = json_write_file(config, stage, POINTS_FILE);
	return result < 0 ? fail(err, result, "write the trace points for runsc") : 0;
}

/* If this fails, the reader is gone, and its monitor ends the container or has a successor. */
static void hand_on(void)
{
	if (held.kernel >= 0 && held.reader >= 0)
		send_fd_at_once(held.reader, held.kernel);
}

static void take_reader(void *unused)
{
	int reader = accept4(held.readers.fd, NULL, NULL, SOCK_CLOEXEC);

	(void)unused;
	if (reader < 0)
		return;
	close_fd(&held.reader);
	held.reader = reader;
	hand_on();
}

/* Its own greeting is dropped unread. runsc does not start without the answer. */
static void greet(void *unused)
{
	(void)unused;
	watch_for(&held.newcomer, 0);
	close_fd(&held.kernel);
	held.kernel = take_fd(&held.newcomer.fd);
	recv(held.kernel, NULL, 0, MSG_DONTWAIT);
	hand_on();
	send(held.kernel, greeting, sizeof(greeting), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void take_runsc(void *unused)
{
	(void)unused;
	watch_close(&held.newcomer);
	held.newcomer = (struct watch){accept4(held.sink.fd, NULL, NULL, SOCK_CLOEXEC), greet};
	watch_for(&held.newcomer, POLLIN);
}

static int prepare_audit(struct child *child, struct buffer *flags, struct error *err)
{
	if (!child->plan->profile->audit)
		return 0;
	buffer_add_text(flags, " --pod-init-config=" GVISOR_STAGE "/" POINTS_FILE);
	/* The host learns of a write when the file is closed, which gVisor's cache would put off.
	 */
	buffer_add_text(flags, " --dcache=0");
	if (held.sink.fd >= 0)
		return 0;
	held.sink = (struct watch){unix_listen(SINK, SOCK_SEQPACKET | SOCK_NONBLOCK), take_runsc};
	if (held.sink.fd < 0)
		return fail(err, held.sink.fd, "make the socket for gVisor's trace points");
	held.readers = (struct watch){child->tier_fds[GVISOR_FD_AUDIT], take_reader};
	watch_for(&held.readers, POLLIN);
	watch_for(&held.sink, POLLIN);
	return 0;
}

const struct gvisor_part gvisor_audit = {
	.plan = plan_audit,
	.open = open_audit,
	.stage = stage_audit,
	.prepare = prepare_audit,
};
