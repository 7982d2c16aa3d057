/* Finds what has changed in the workspace, whoever changed it and whenever. */
#pragma once

#include "sandbox/workspace/workspace.h"

/*
 * Returns a moment, for changes_since(). The first call notes what `top` holds. Outside the
 * sandbox, contents are not compared, and a write through a shared mapping may go unseen.
 */
uint64_t changes_begin(int top, bool is_inside);
/* Looks for changes. After the `last` look, nothing needs to be remembered. */
void changes_look(bool last);
/* What is new or different, sorted by path. */
entry_list changes_since(struct arena *arena, uint64_t moment);
/* For what the caller itself has put there, which is no change. */
void changes_accept(const char *path);
/* Lets go of what a dump could not save. */
void changes_rest(void);
