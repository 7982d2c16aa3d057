/* A session's Python interpreter, from outside. driver.py is its other side. */
#pragma once

#include "sandbox/session/exchange.h"
#include "sandbox/session/reply.h"

struct cell {
	/* Unless the interpreter has ended: what it wrote, and cell_read_reply()'s reading. */
	bool has_reply;
	struct reply_text written;
	struct reply reply;
	/* Whether the variables of earlier cells are gone. It is said once for each loss. */
	bool state_lost;
};

/* Starts it, in place of any other, and runs the preload. */
int session_start_interpreter(const struct session *session, struct error *err);

/* Waits for the cells of other callers. An interpreter that is gone is started again. */
int session_eval(struct exchange *exchange, const char *code, struct cell *cell, struct error *err);

/* Apart from the call, so that the caller can drop its privileges first. Sets the exit code. */
void cell_read_reply(struct cell *cell, struct exchange *exchange);

/* For a copy: gives the global generators of Python and numpy seeds of their own. */
int session_reseed(const struct session *session, struct error *err);

/* The verdict's JSON, with the cell's own members. */
struct json *cell_to_json(struct arena *arena, const struct verdict *verdict,
			  const struct cell *cell);
