/*
 * Finds what has changed in the workspace, whoever changed it and whenever. A moment is a time in
 * nanoseconds since 1970, and each look has a later one than the last.
 */
#pragma once

#include "sandbox/workspace/workspace.h"

/*
 * Returns the moment of the last look. The first call notes what is there, and dates it by its
 * ctime. Outside the sandbox, contents are not compared. Unless the changes are `wanted`, this
 * call and the next may put off their work.
 */
int64_t changes_begin(bool is_inside, bool wanted);
/* Returns its moment. After the `last` look, nothing needs to be remembered. */
int64_t changes_look(bool last, bool wanted);
/* What is new or different, sorted by path. */
entry_list changes_since(struct arena *arena, int64_t moment);
/* For what the caller itself has put there, which is no change. A folder's path ends in a slash. */
void changes_accept(const char *path);
/* Lets go of what a dump could not save. */
void changes_rest(void);
