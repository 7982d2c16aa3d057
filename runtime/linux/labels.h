/* SELinux labels and AppArmor profiles. */
#pragma once

#include "spec/config.h"

/* Refuses what this host could not enforce. `process` and `mount_label` may be NULL. */
int labels_check(const struct oci_process *process, const char *mount_label, struct error *err);

/* Sets what the next program that this process executes runs as. `proc` is from procfs_open(). */
int labels_apply(int proc, const struct oci_process *process, struct error *err);
