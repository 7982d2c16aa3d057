/* Turns linux.resources into what to write to which file of a cgroup. Pure. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

#define DEFAULT_CPU_PERIOD 100000

enum setting_flag {
	/* Nothing is lost where the file is missing: it lifts a limit, or backs up another. */
	SETTING_OPTIONAL = 1 << 0,
	/* The file may be missing on a host with no swap. */
	SETTING_SWAP = 1 << 1,
	/* It only keeps memory from being swapped, as the hardened profiles do unasked. */
	SETTING_NO_SWAP = 1 << 2,
};

struct cgroup_setting {
	/* NULL if the host has nowhere to put it. */
	const struct cgroup_directory *directory;
	/* What `unenforced` calls it. */
	const char *limit;
	const char *file;
	const char *value;
	unsigned flags;
	/* Unless NULL, what to write where `file` is missing. */
	const char *other_file;
	const char *other_value;
};
typedef ARRAY(struct cgroup_setting) cgroup_settings;

/* Each controller gets the files of the version that it is on. `unified` comes last. */
int cgroup_translate(struct arena *arena, const struct cgroup *cgroup,
		     const struct oci_resources *resources, cgroup_settings *settings,
		     struct error *err);

/* v2's cpu.weight for v1's cpu.shares: it keeps the least, the default and the most. */
uint64_t cgroup_weight_from_shares(uint64_t shares);

/* If `rootless`, a limit that the host does not offer goes to `unenforced`, and is no error. */
int cgroup_apply(struct arena *arena, const cgroup_settings *settings, bool rootless,
		 string_list *unenforced, struct error *err);

/* Adds `limit` unless it is there. */
void cgroup_note_unenforced(struct arena *arena, string_list *unenforced, const char *limit);
