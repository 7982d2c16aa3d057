/* The files and folders of a cgroup. Failures are negative errnos, unless there is an `err`. */
#pragma once

#include "base/file.h"
#include "runtime/linux/cgroup/stats.h"

/* Far more than any of the kernel's lists, such as that of four million pids. */
#define CGROUP_MAX_BYTES (64 << 20)

/* Whether `word` is one of the words of `list`, which commas or spaces keep apart. */
bool cgroup_list_has(const char *list, const char *word);

/* `path` is a cgroup's folder, and `file` one of its files. */
int cgroup_open(const char *path, const char *file, int flags);
int cgroup_read(const char *path, const char *file, char *value, size_t size);
int cgroup_write(const char *path, const char *file, const char *value);
/* The whole file, or NULL. */
char *cgroup_read_text(struct arena *arena, const char *path, const char *file);
/* "max" is UINT64_MAX. */
optional_u64 cgroup_read_number(const char *path, const char *file);

/* For lines of "KEY NUMBER".  */
cgroup_counters cgroup_read_counters(struct arena *arena, const char *path, const char *file);
/* One counter of an open file. Reading it also clears a pending POLLPRI. */
int cgroup_read_counter(int fd, const char *key, uint64_t *value);

/* The folder above `path`, or NULL at the top of the hierarchy. */
const char *cgroup_above(struct arena *arena, const struct cgroup_directory *directory,
			 const char *path);

/* Waits until cgroup.events of a v2 cgroup has `value` for `key`. */
int cgroup_await_event(const char *path, const char *key, uint64_t value, int64_t deadline);

/* For what the kernel sends no event about: waits a little longer on each `attempt`. */
void cgroup_back_off(unsigned attempt);

/* Adds the descriptor through which cgroup_enter() joins the v1 cgroup at `path`. */
int cgroup_open_tasks(const char *path, struct fd_list *tasks, struct error *err);

void cgroup_set_mark(const struct cgroup *cgroup);
/* False only if another container has marked it. */
bool cgroup_is_ours(const struct cgroup *cgroup);

/* The hierarchies that the host has mounted, and where a process is in each. */
#define CGROUP_ROOT "/sys/fs/cgroup"

struct cgroup_hierarchy {
	const char *controllers;
	const char *mount;
	/* The process's cgroup, from the top of the reader's cgroup namespace. */
	const char *cgroup;
};
typedef ARRAY(struct cgroup_hierarchy) cgroup_hierarchies;

/* For the text of /proc/PID/cgroup, which has no `mount`. */
cgroup_hierarchies cgroup_parse_membership(struct arena *arena, char *text);

/*
 * Finds the mount of a hierarchy in the text of mountinfo: the one at `*mount`, or else the first.
 * `*root` gets the cgroup that the mount shows at its top.
 */
bool cgroup_parse_mounts(struct arena *arena, char *text, const char *controllers,
			 const char **mount, const char **root);

/* Those that are mounted, with the caller's place in each. */
int cgroup_find_hierarchies(struct arena *arena, enum cgroup_layout *layout,
			    cgroup_hierarchies *hierarchies, struct error *err);

/* The folder of a cgroup as /proc names it, or the top of the mount if it is out of sight. */
const char *cgroup_folder_of(struct arena *arena, const struct cgroup_hierarchy *hierarchy);

/* The folder of the v2 cgroup that `process`, a pid or "self", is in. NULL on failure. */
const char *cgroup_v2_folder_of(struct arena *arena, const char *mount, const char *process);

/* Whether the caller may move its children into a v2 cgroup, or into one to be made, at `path`. */
bool cgroup_can_move_to(struct arena *arena, const char *mount, const char *path);
