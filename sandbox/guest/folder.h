/* The working folder is a path. On a writable root, what is there can be removed or replaced. */
#pragma once

#include <stdbool.h>

/* For one that stays the same. `folder` may be a negative errno. */
void folder_hold(int folder);
/*
 * For the guest, which starts in it. `name` is its path, or NULL for the one that it has now.
 * `override` turns root's rights over files on and off. Returns 0 or a negative errno.
 */
int folder_follow(const char *name, void (*override)(bool on));

/*
 * Looks it up anew, and makes it the guest's current folder. Returns a descriptor that is good
 * until the next call, or a negative errno.
 */
int folder_find(bool makes);
/* The same, with a descriptor that is the caller's. */
int folder_open(bool makes);
/* Goes up whenever another folder is found than before. */
unsigned folder_generation(void);
/* So that the process is in no deleted folder at a dump. */
void folder_let_go(void);
