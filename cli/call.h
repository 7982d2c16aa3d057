/* A call as the command line makes it: on its own streams, and ended by its signals. */
#pragma once

#include <signal.h>
#include <termios.h>

#include "sandbox/call/call.h"

struct own_call {
	/* First, so that its handlers find the rest. */
	struct call_control control;
	struct call call;
	sigset_t watched;
	bool is_raw;
	struct termios cooked;
};

/* All zeros if the caller has no terminal. */
struct terminal_size own_terminal_size(void);

/* `call` has all but its streams, which follow from `is_detailed`. */
int own_call_open(struct own_call *own, struct call call, struct error *err);
/* From now on a signal ends the call and not the process. The call does this when it begins. */
void own_call_hold_signals(const struct own_call *own);
/* Puts back the terminal and the signals. */
void own_call_close(struct own_call *own);

/* Prints the verdict, or without `as_json` what a person needs of it. Returns the exit status. */
int show_verdict(struct arena *arena, const struct verdict *verdict, bool as_json,
		 struct error *err);
/* Names on standard error the files that were left out. */
void warn_of_skipped(const struct file_report *report);
