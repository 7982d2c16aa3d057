#include "runtime/monitor/audit/log.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* For each kind of event: some 7,000 lines at once, and 100 a second from then on. */
#define BUDGET_BYTES (1 << 20)
#define REFILL_BYTES_PER_MS 16
#define SUMMARY_EVERY_MS 1000
#define LONGEST_KUBERNETES_NAME 253

static const char *const event_names[] = {
	[AUDIT_EXEC] = "exec",
	[AUDIT_CONNECT] = "connect",
	[AUDIT_FILE] = "file",
	[AUDIT_SYSCALL_DENIED] = "syscall_denied",
	[AUDIT_START] = "start",
	[AUDIT_LIMIT] = "limit",
	[AUDIT_PAUSE] = "pause",
	[AUDIT_EXITED] = "exit",
	[AUDIT_RESUME] = "resume",
	[AUDIT_WRITE_DENIED] = "write_denied",
	[AUDIT_CAPABILITY_DENIED] = "capability_denied",
	[AUDIT_WOULD_DENY] = "would_deny",
	[AUDIT_REPORT] = "report",
};

int audit_log_open(struct audit_log *log, const char *path, const char *id, struct error *err)
{
	struct stat status;
	auto_close int fd = open_at(AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK);

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(err, fd < 0 ? fd : -errno, "open the audit log %s", path);
	/* A pipe or a terminal might also carry the workload's output. */
	if (!S_ISREG(status.st_mode))
		return refuse(err, "the audit log %s is not a regular file", path);
	*log = (struct audit_log){.fd = take_fd(&fd), .id = id, .refilled_at = clock_now_ms()};
	return 0;
}

/* An image's own annotations reach some configs, and must not make every line huge. */
static const char *find_name(const string_map *annotations, const char *of_containerd,
			     const char *of_cri_o)
{
	const char *name =
		string_map_get(annotations, of_containerd) ?: string_map_get(annotations, of_cri_o);

	return name && strlen(name) <= LONGEST_KUBERNETES_NAME ? name : NULL;
}

void audit_log_name_pod(struct audit_log *log, const string_map *annotations)
{
	log->pod.name =
		find_name(annotations, "io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name");
	log->pod.namespace = find_name(annotations, "io.kubernetes.cri.sandbox-namespace",
				       "io.kubernetes.pod.namespace");
	log->pod.container = find_name(annotations, "io.kubernetes.cri.container-name",
				       "io.kubernetes.container.name");
}

struct json *audit_line_begin(struct audit_log *log, enum audit_event event)
{
	struct arena *arena = &log->arena;
	struct json *line = json_add(arena, NULL, NULL, JSON_OBJECT);

	log->event = event;
	json_add_text(arena, line, "time", arena_string(arena, timestamp_now().text));
	json_add_text(arena, line, "id", log->id);
	if (log->pod.name) {
		json_add_text(arena, line, "pod", log->pod.name);
		json_add_text(arena, line, "namespace", log->pod.namespace);
		json_add_text(arena, line, "container", log->pod.container);
	}
	json_add_text(arena, line, "event", event_names[event]);
	return line;
}

static void refill(struct audit_log *log)
{
	int64_t now = clock_now_ms(), earned = (now - log->refilled_at) * REFILL_BYTES_PER_MS;

	log->refilled_at = now;
	for_each_in_array(budget, log->budgets)
		budget->spent = MAX(budget->spent - earned, 0);
}

void audit_line_end(struct audit_log *log, const struct json *line)
{
	struct audit_budget *budget = log->event < AUDIT_BUDGETS ? &log->budgets[log->event] : NULL;
	size_t before = log->unwritten.size;

	refill(log);
	if (budget && budget->spent >= BUDGET_BYTES)
		budget->left_out++;
	else if (log->fd >= 0)
		json_write(line, JSON_COMPACT, &log->unwritten);
	if (budget)
		budget->spent += (int64_t)(log->unwritten.size - before);
	arena_release(&log->arena);
}

void audit_log_simple(struct audit_log *log, enum audit_event event, const char *key,
		      const char *text)
{
	struct json *line = audit_line_begin(log, event);

	if (key)
		json_add_text(&log->arena, line, key, text);
	audit_line_end(log, line);
}

void audit_log_connection(struct audit_log *log, const struct audited_connection *connection)
{
	struct json *line = audit_line_begin(log, AUDIT_CONNECT);
	struct arena *arena = &log->arena;

	json_add_text(arena, line, "host", connection->host);
	if (connection->port)
		json_add_unsigned(arena, line, "port", connection->port);
	else
		json_add(arena, line, "port", JSON_NULL);
	json_add_bool(arena, line, "allowed", connection->allowed);
	if (connection->datagram)
		json_add_text(arena, line, "protocol", "udp");
	if (!text_is_empty(connection->address))
		json_add_text(arena, line, "address", connection->address);
	if (!text_is_empty(connection->reason))
		json_add_text(arena, line, "reason", connection->reason);
	audit_line_end(log, line);
}

void audit_log_summarize(struct audit_log *log)
{
	for_each_in_array(budget, log->budgets) {
		if (budget->left_out == 0)
			continue;
		struct json *line = audit_line_begin(log, AUDIT_LIMIT);

		json_add_text(&log->arena, line, "limit", "audit");
		json_add_text(&log->arena, line, "of", event_names[budget - log->budgets]);
		json_add_unsigned(&log->arena, line, "count", budget->left_out);
		budget->left_out = 0;
		audit_line_end(log, line);
	}
	log->summarize_at = clock_now_ms() + SUMMARY_EVERY_MS;
}

int audit_log_flush(struct audit_log *log)
{
	if (clock_now_ms() >= log->summarize_at)
		audit_log_summarize(log);
	int result = write_all(log->fd, log->unwritten.bytes, log->unwritten.size);

	buffer_release(&log->unwritten);
	return result;
}
