/* Who the guest's children run as, and whose rights the guest itself has. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"

struct login {
	uid_t uid;
	gid_t gid;
	ARRAY(gid_t) groups;
	/* NULL without a line in /etc/passwd. */
	const char *name, *home;
};

/*
 * In a guest that starts as root with RUNCAGE_USER, reads and removes that variable. From then on
 * the guest has that user's rights over files, and only its real id and CAP_KILL are root's.
 */
int login_prepare(void);
/* Whether there was such a variable, without which all is run as the guest's own user. */
bool login_can_change(void);

/* Gives the guest root's way into every folder, or takes it back. What it makes is the user's. */
void login_override(bool on);

/*
 * Looks up NAME|UID[:GROUP|GID] in /etc/passwd and /etc/group as they are now. NULL is the
 * sandbox's own user. Returns false if a name is not there, or an id is beyond the sandbox's.
 */
bool login_find(struct arena *arena, const char *text, struct login *login);

/* Lets a program that changes its user, as su does, still open /dev/stdout and the like. */
void login_share_pipes(const int streams[3]);

/* In a child, for good. Its standard streams become the user's. Returns 0 or a negative errno. */
int login_become(const struct login *login);
