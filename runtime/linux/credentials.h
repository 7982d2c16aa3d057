/* Users, groups and capabilities. */
#pragma once

#include "runtime/plan/plan.h"

/* Every capability of this kernel. */
uint64_t credentials_all(void);

/* The capabilities that a child of this process can hold outside a new user namespace. */
uint64_t credentials_grantable(void);

/* Inside a user namespace, takes ids that can own new files: its root's, or else `user`'s. */
int credentials_become_namespace_root(const struct oci_user *user, struct error *err);

/* Takes the process's bounding set and ids for good. The permitted capabilities stay. */
int credentials_take_ids(const struct process_plan *process, bool rootless, struct error *err);

/* Then takes its other sets, for good too. */
int credentials_take_capabilities(const struct process_plan *process, struct error *err);

/* Joins the keyring `name`, making it if need be, with the SELinux `label` unless that is NULL. */
int keyring_join(int proc, const char *name, const char *label, struct error *err);

/* The home folder of `uid` in the passwd file at `path` inside `root`; "/" if there is none. */
const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid);
