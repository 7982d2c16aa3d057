/* A session's Python interpreter, from outside. driver.py is its other side. */
#pragma once

#include "sandbox/session/session.h"

/* Starts it, in place of any other, and runs the preload. */
int session_start_interpreter(struct session *session, struct error *err);
/* For a copy: gives the global generators of Python and numpy seeds of their own. */
int session_reseed(struct session *session, struct error *err);
/* Waits for the cells of other callers. An interpreter that is gone is started again. */
int session_run_cell(struct session *session, struct guest *guest, const struct call *call,
		     struct verdict *verdict, struct error *err);
