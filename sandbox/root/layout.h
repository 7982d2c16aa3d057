/* What a root without an image holds. Deciding that reads the host or --rootfs. */
#pragma once

#include <sys/stat.h>

#include "sandbox/root/root.h"

enum root_entry_kind {
	ROOT_FOLDER,
	/* `value` is the content. */
	ROOT_TEXT,
	/* `value` is the target. */
	ROOT_LINK,
	/* `value` is the file to copy. */
	ROOT_COPY,
};

struct root_entry {
	enum root_entry_kind kind;
	const char *path;
	const char *value;
	/* Changes when the file to copy does. */
	uint64_t stamp;
};

struct root_layout {
	/* A folder comes before what is in it. */
	ARRAY(struct root_entry) entries;
	string_map binds;
};

int root_layout_make(struct arena *arena, const char *rootfs, const char *account,
		     const mount_point_list *points, struct root_layout *layout, struct error *err);

int root_layout_write(int tree, const struct root_layout *layout, struct error *err);

/* git refuses another user's repository, which a read-only --mount mostly is. */
#define GIT_TRUSTS_ALL "[safe]\n\tdirectory = *\n"

/* What every layout has in a file such as /etc/hosts. */
const char *root_own_text(const char *path);
