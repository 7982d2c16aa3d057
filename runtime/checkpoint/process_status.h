/* What /proc says of a process: the fields of its status, its threads and its descendants. */
#pragma once

#include "base/buffer.h"
#include "runtime/linux/cgroup/cgroup.h"

/* Appends /proc/PID/NAME, or its status. -ESRCH if the process is gone. */
int process_file_read(pid_t pid, const char *name, struct buffer *text);
int process_status_read(pid_t pid, struct buffer *status);

/* The first number of a field, or UINT64_MAX if there is none. */
uint64_t process_status_field(const struct buffer *status, const char *name, int base);

/* For a message: "process 1234 (python3)". */
const char *process_describe(struct arena *arena, pid_t pid);

/* These two add to a list, and pass over whatever ends meanwhile. */
void process_list_threads(struct arena *arena, pid_t pid, pid_list *threads);
/* With `pid` itself, which comes first, and with zombies, which no cgroup lists. */
void process_list_tree(struct arena *arena, pid_t pid, pid_list *tree);
