/* One request to a session's init, attended like any command in a sandbox. */
#pragma once

#include "sandbox/call/call.h"
#include "sandbox/session/protocol.h"
#include "sandbox/session/session.h"

/* What a caller asks of one `exec` or `eval`. */
struct call_options {
	optional_u64 timeout;
	optional_u64 cpu_time;
	optional_u64 max_output;
	/* Whether the output is kept for the verdict. */
	bool json;
};

struct exchange {
	const struct session *session;
	struct call_limits limits;
	bool keeps_output;
	bool lists_files;
	struct streams streams;
	struct verdict verdict;
};

void exchange_close(struct exchange *exchange);
#define auto_exchange __attribute__((cleanup(exchange_close)))

struct exchange exchange_for(const struct session *session, const struct call_options *options);

struct exchange_request {
	enum session_request_kind kind;
	const struct buffer *text;
	/* For a message, should it not start. */
	const char *program;
	/* For REQUEST_EVAL. */
	int reply;
};

/* Fills in the verdict, and returns an enum session_answer other than ANSWER_BUSY. */
int exchange_run(struct exchange *exchange, const struct exchange_request *request,
		 struct error *err);

/* Then, with no lock held: waits until the caller's own streams have taken the output. */
int exchange_deliver(struct exchange *exchange, struct error *err);

/* The command ends with its limits or with the caller. What it leaves running on its own stays. */
int session_exec(struct exchange *exchange, const string_list *command, struct error *err);
