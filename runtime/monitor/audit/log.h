/* The audit log's lines, and the budget that turns a flood of them into a count. */
#pragma once

#include "base/json.h"

#define AUDIT_VERSION 1

/* Each has a budget of its own, so that a flood of one hides nothing of another. */
enum audit_event {
	AUDIT_EXEC,
	AUDIT_CONNECT,
	AUDIT_SYSCALL_DENIED,
	AUDIT_FILE,
	AUDIT_WRITE_DENIED,
	AUDIT_CAPABILITY_DENIED,
	AUDIT_WOULD_DENY,
	/* It has no lines, only a count: of what a tier's kernel has dropped, of whatever kind. */
	AUDIT_REPORT,
	/* The workload cannot bring about many of these, so they are always written. */
	AUDIT_START,
	AUDIT_LIMIT,
	AUDIT_PAUSE,
	AUDIT_RESUME,
	AUDIT_EXITED,
};
#define AUDIT_BUDGETS AUDIT_START

struct audit_log {
	/* -1 if the container is not audited. Its lines then go nowhere. */
	int fd;
	const char *id;
	/* NULL outside Kubernetes. A pod's own sandbox is no `container`. */
	struct {
		const char *name, *namespace, *container;
	} pod;
	/* For the line that is being made. */
	struct arena arena;
	enum audit_event event;
	struct buffer unwritten;
	struct audit_budget {
		int64_t spent;
		uint64_t left_out;
	} budgets[AUDIT_BUDGETS];
	int64_t refilled_at;
	int64_t summarize_at;
};

int audit_log_open(struct audit_log *log, const char *path, const char *id, struct error *err);

/* Has every line name the pod that these annotations tell of, if any. */
void audit_log_name_pod(struct audit_log *log, const string_map *annotations);

/* Add to the line in `log->arena`, and then give it to audit_line_end(). */
struct json *audit_line_begin(struct audit_log *log, enum audit_event event);
void audit_line_end(struct audit_log *log, const struct json *line);

/* A line with one member of its own, or none if `key` is NULL. */
void audit_log_simple(struct audit_log *log, enum audit_event event, const char *key,
		      const char *text);

struct audited_connection {
	const char *host;
	/* 0 if it is not known. */
	uint16_t port;
	bool allowed;
	bool datagram;
	/* These may be NULL or empty. */
	const char *address;
	const char *reason;
};

void audit_log_connection(struct audit_log *log, const struct audited_connection *connection);

/* Adds a line for each count of what was left out. Flushing does so once a second. */
void audit_log_summarize(struct audit_log *log);

/* Appends the lines so far in one write, so that containers can share a file. */
int audit_log_flush(struct audit_log *log);
