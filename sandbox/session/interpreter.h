/* A session's interpreters, from outside. sandbox/interpreter/ is their other side. */
#pragma once

#include "sandbox/session/session.h"

#define DEFAULT_INTERPRETER "default"

/* These take a session that has been entered. */

/* Starts the default interpreter, in place of any other, and runs the preload. */
int session_start_interpreter(struct session *session, struct error *err);
/* Ahead of a dump that many will be copied from: has Python give back what it no longer uses. */
int session_tidy(struct session *session, struct error *err);
/* For a copy: gives the global generators of Python, numpy and R seeds of their own. */
int session_reseed(struct session *session, struct error *err);
/* Waits for the cells of other callers. An interpreter that is new, or gone, is started. */
int session_run_cell(struct session *session, struct guest *guest, const struct call *call,
		     struct verdict *verdict, struct error *err);
/* Ends it, and any cell that it runs. Only the default one stays on the list. */
int session_reset_interpreter(struct session *session, const char *name, struct error *err);

/* The default one first, if there is one. */
interpreter_list session_interpreters(struct arena *arena, const struct session_settings *settings);
/* For the name of a kernel or an interpreter, which `option` gave. NULL is fine. */
int interpreter_check_name(const char *option, const char *name, struct error *err);

/* For interpreter.c. */

/* Returns a descriptor, whose lock interpreter_unlock() gives up. */
int interpreter_lock(const struct session *session, const char *name, struct error *err);
void interpreter_unlock(int *lock);
#define auto_unlock __attribute__((cleanup(interpreter_unlock)))
/* The name of the one that a call means. */
const char *interpreter_name_for(const struct session_settings *settings, const struct call *call);
/* These two need its lock. The first returns 1 if it has put a new one on the list. */
int interpreter_enlist(struct session *session, const char *name, const struct call *call,
		       struct interpreter *found, struct error *err);
int interpreter_delist(struct session *session, const char *name, struct error *err);
