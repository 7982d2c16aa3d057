/* Who a process is and what it may do: users, groups, capabilities, labels and keys. */
#pragma once

#include "runtime/plan/plan.h"

/* False for an ordinary user, and for the root of a user namespace. */
bool caller_is_host_root(void);

/* For good, before reading a workload's bytes: root becomes nobody, and no capability is left. */
int privileges_drop(struct error *err);

/* Every capability of this kernel. */
uint64_t credentials_all(void);

/* The capabilities that a child of this process can hold outside a new user namespace. */
uint64_t credentials_grantable(void);
/* The effective, permitted and inheritable ones of this thread. Returns 0 or a negative errno. */
int credentials_set_capabilities(const struct capability_sets *sets);

/* For root: takes another effective user id, but keeps its capabilities and its access to files. */
int credentials_act_as(uid_t uid, struct error *err);

/* Inside a user namespace, takes ids that can own new files: its root's, or else `user`'s. */
int credentials_become_namespace_root(const struct oci_user *user, struct error *err);

/* Takes the process's bounding set and ids for good. The permitted capabilities stay. */
int credentials_take_ids(const struct process_plan *process, bool rootless, struct error *err);

/* Then takes its other sets, for good too. */
int credentials_take_capabilities(const struct process_plan *process, struct error *err);

/* Refuses labels that this host could not enforce. `process` and `mount_label` may be NULL. */
int labels_check(const struct oci_process *process, const char *mount_label, struct error *err);

/* Sets what the next program that this process executes runs as. `proc` is from procfs_open(). */
int labels_apply(int proc, const struct oci_process *process, struct error *err);

/* Joins the keyring `name`, making it if need be, with the SELinux `label` unless that is NULL. */
int keyring_join(int proc, const char *name, const char *label, struct error *err);

/* The home folder of `uid` in the passwd file at `path` inside `root`; "/" if there is none. */
const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid);
