/* Logs what a tier's own kernel reports, in place of the tracer: see runtime/tiers/activity.h. */
#include <sys/socket.h>

#include "base/clock.h"
#include "base/title.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/monitor/audit/audit.h"
#include "runtime/monitor/audit/root_writes.h"

#define ACTIVITIES_AT_A_TIME 256
#define CATCH_UP_WITHIN_MS 30000

struct report {
	struct activity activity;
	char text[MAX_ACTIVITY_TEXT + 1];
};

static void be_reader(void *context, int monitor)
{
	const struct container *container = context;
	struct error err;

	title_set("runcage-audit");
	if (container_tier(container)->report_activity(container->dir, monitor, &err) < 0)
		activity_send(monitor, &(struct activity){ACTIVITY_FAILURE}, err.message,
			      strlen(err.message));
}

static void give_up(struct audit *audit, const char *cause)
{
	char line[160];

	audit->failure = arena_printf(audit->container->arena, "the audit could not go on: %s",
				      text_printable(line, sizeof(line), cause));
	worker_dismiss(&audit->reader);
}

static void log_execution(struct audit *audit, const struct report *report, size_t size)
{
	const struct activity *activity = &report->activity;
	struct execution execution = {*activity->name ? activity->name : NULL,
				      .truncated = activity->is_truncated};
	auto_arena struct arena arena = {};

	for (size_t at = 0; at < size; at += strlen(report->text + at) + 1)
		*array_push(&arena, &execution.arguments) = report->text + at;
	audit_execution(&audit->log, &execution);
}

static void log_connection(struct audit *audit, const struct activity *activity)
{
	const struct ip_address address = activity->connection.address;

	if (address.family == AF_INET || address.family == AF_INET6)
		audit_destination(audit, address, activity->connection.port,
				  activity->connection.is_datagram);
}

static bool is_on_read_only_mount(const struct writable_space *space, const char *path)
{
	auto_arena struct arena arena = {};

	if (*path != '/' || path_is_kernels(path))
		return false;
	const struct write_place place = write_place_find(&arena, space, path, false);
	for_each(mount, space->mounts)
		if (text_is(mount->path, place.mount))
			return false;
	return true;
}

static void log_refusal(struct audit *audit, const struct report *report)
{
	const struct activity *activity = &report->activity;
	const struct oci_linux *os = &audit->container->config->os;
	struct traced_call call = {.kind.number = activity->call.number,
				   .result = -(int64_t)activity->call.error,
				   .uid = plan_host_id(&os->uid_mappings, activity->call.uid)};

	memcpy(call.kind.name, activity->name, sizeof(call.kind.name));
	memcpy(call.arguments, activity->call.arguments, sizeof(call.arguments));
	memcpy(call.path, report->text, strnlen(report->text, sizeof(call.path) - 1));
	/* Linux looks at the mount first. Another kernel may look at the file's mode. */
	if (call.result == -EACCES && activity->call.opens_to_write &&
	    is_on_read_only_mount(&audit->space, call.path))
		call.result = -EROFS;
	if (allowlist_denies(&audit->denials.filter, call.kind.number, call.arguments))
		audit_log_simple(&audit->log, AUDIT_SYSCALL_DENIED, "syscall",
				 syscall_name(call.kind.number));
	refusal_watch_log(&audit->refusals, &call);
}

/* Returns its kind, or -1 if there is none now. */
static int take_activity(struct audit *audit)
{
	static struct report report;
	const size_t head = offsetof(struct report, text);

	if (audit->reader.socket < 0)
		return -1;
	ssize_t size = recv(audit->reader.socket, &report, head + MAX_ACTIVITY_TEXT, MSG_DONTWAIT);
	/* A reader that ends with a question unread gives ECONNRESET first, and then the rest. */
	if (size < 0 && errno == ECONNRESET)
		return take_activity(audit);
	if (size < 0 && errno == EAGAIN)
		return -1;
	if (size < (ssize_t)head) {
		give_up(audit, "runcage-audit died");
		return -1;
	}
	report.activity.name[sizeof(report.activity.name) - 1] = '\0';
	report.text[size - head] = '\0';

	switch (report.activity.kind) {
	case ACTIVITY_EXECUTION:
		log_execution(audit, &report, size - head);
		break;
	case ACTIVITY_CONNECTION:
		log_connection(audit, &report.activity);
		break;
	case ACTIVITY_REFUSED_CALL:
		log_refusal(audit, &report);
		break;
	case ACTIVITY_LOST:
		audit->log.budgets[AUDIT_REPORT].left_out += report.activity.count;
		break;
	case ACTIVITY_CAUGHT_UP:
		break;
	default:
		give_up(audit, report.text);
		return -1;
	}
	return (int)report.activity.kind;
}

bool reported_advance(struct audit *audit)
{
	for (int i = 0; i < ACTIVITIES_AT_A_TIME; i++)
		if (take_activity(audit) < 0)
			return false;
	return true;
}

void reported_catch_up(struct audit *audit)
{
	if (audit->reader.socket < 0)
		return;
	int64_t deadline = clock_now_ms() + CATCH_UP_WITHIN_MS;

	send(audit->reader.socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	while (take_activity(audit) != ACTIVITY_CAUGHT_UP && !audit->failure)
		if (wait_readable(audit->reader.socket, deadline) < 0 ||
		    clock_timeout(deadline) == 0)
			give_up(audit, "runcage-audit does not answer");
}

int reported_open(struct audit *audit, struct error *err)
{
	const struct container *container = audit->container;
	const struct job job = {be_reader, (void *)container, {{container->dir}, 1}};

	if (worker_start(&job, &audit->reader, err) < 0)
		return err->code;
	reported_catch_up(audit);
	return audit->failure ? fail_saying(err, -ECHILD, "%s", audit->failure) : 0;
}
