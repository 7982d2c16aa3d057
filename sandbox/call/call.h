/*
 * One command or cell in a sandbox, from the request to the verdict. A call touches no signal, no
 * standard stream and no credentials of its process, so any number can run at once in threads.
 */
#pragma once

#include "runtime/monitor/audit/denials.h"
#include "sandbox/call/exchange.h"
#include "sandbox/call/meter.h"
#include "sandbox/stream/options.h"

/* How a caller reaches a call that is under way. */
struct call_control {
	/* While this is readable, `hear` is asked what is wanted. */
	int fd;
	/* Returns a signal, which cancels the call and goes in the verdict, or 0 and a new size. */
	int (*hear)(struct call_control *control, struct terminal_size *size);
	/* Unless NULL, told when the call has been approved and has its turn. */
	void (*begin)(struct call_control *control);
};

struct call {
	/* A command, or if there is none, a cell's code. */
	string_list command;
	const char *code;
	/* For a cell: the interpreter's name, and its Jupyter kernel. Each may be NULL. */
	const char *interpreter, *kernel;
	/* In place of a session's own limits. */
	optional_u64 timeout, cpu_time, max_output, max_files;
	/* Whether the verdict is to list changed files, what was denied, and a cell's outputs. */
	bool is_detailed;
	/*
	 * They stay the caller's, and may block. With -1 there is no input, or the output is kept
	 * for the verdict.
	 */
	int streams[3];
	bool has_terminal;
	struct terminal_size terminal;
	/* May be NULL. */
	struct call_control *control;
	/*
	 * In a session, in place of its own. `variables` are NAME=VALUE. A cell has no `user`, and
	 * its `folder` is where a new interpreter is to start.
	 */
	const char *folder, *user;
	string_list variables;
	/* How many of those, from the first, stay with the interpreter after a cell. */
	size_t lasting_variables;
	/* Whether it is to be a job. For the other two, see WITH_INPUT and ENDS_UNREAD. */
	bool is_detached, takes_input, ends_unread;
	/* Leaves out what takes `is_detailed` longest: changed files and denied system calls. */
	bool is_brief;
};

/* A running sandbox, for as long as one caller uses it. */
struct guest {
	struct container *container;
	/* For container_connect(). */
	int door;
	/* Before its start or after its death, when a stand-in on the host serves its files. */
	bool is_absent;
	struct call_limits limits;
	/* Where the changed files are copied to, or -1. */
	int output;
	/* For `since` in a request. It moves on only when the changes have been stored. */
	int64_t reported;
	struct meter meter;
	struct denial_watch denials;
	/* The last call's, whose output may still be on its way. */
	struct exchange exchange;
	struct outcome outcome;
};
// clang-format off
#define NO_GUEST {.door = -1, .output = -1, .denials = NO_DENIAL_WATCH, .exchange = NO_EXCHANGE}
// clang-format on

/* The container has an init, and its config has been read. */
int guest_open(struct guest *guest, struct container *container, struct call_limits limits,
	       struct error *err);
/* Lets go of the container, but not of output that guest_deliver() has yet to wait for. */
void guest_leave(struct guest *guest);
void guest_close(struct guest *guest);
#define auto_guest __attribute__((cleanup(guest_close)))

/* Where the listener of the allowlist is not to be had, root can still trace the denied calls. */
int guest_trace_denials(struct guest *guest, const struct plan *plan, struct error *err);

/* What a call comes to in the stream. */
struct order {
	enum request_kind kind;
	/* IS_LAST, HAS_OPTIONS, WITH_INPUT, ENDS_UNREAD and TRACKS_CHANGES. */
	unsigned flags;
	const struct buffer *text;
	/* See struct reading. */
	size_t field_limit;
	uint16_t interpreter;
};

/* Fills in the verdict, and returns an enum outcome_kind. */
int guest_run(struct guest *guest, const struct call *call, const struct order *order,
	      struct verdict *verdict, struct error *err);
int guest_run_command(struct guest *guest, const struct call *call, unsigned flags,
		      struct verdict *verdict, struct error *err);
/* For a request with options. An outcome that is the fault of those is an error. */
int guest_ask(struct guest *guest, const struct call *call, enum request_kind kind, unsigned flags,
	      const struct request_options *options, struct verdict *verdict, struct error *err);

/* Whether `outcome` is what gVisor makes of a process that the host has killed: exit 1. */
bool guest_may_hide_kill(const struct guest *guest, const struct outcome *outcome);

/* Last, with no lock held: waits until the call's streams have taken all of its output. */
int guest_deliver(struct guest *guest, const struct call *call, struct verdict *verdict,
		  struct error *err);
