/* The descriptor-based mount calls. A "tree" is a descriptor of a mount's root. */
#pragma once

#include "runtime/plan/plan.h"

struct file_system {
	const char *type;
	const char *source;
	/* "key=value" or "flag". */
	string_list parameters;
	/* The SELinux context of its files, or NULL. */
	const char *label;
	bool readonly;
	/* MOUNT_ATTR_ bits. */
	unsigned attributes;
};

/* Returns a new tree that is attached nowhere. The error holds the kernel's own explanation. */
int mount_new(const struct file_system *file_system, struct error *err);

/* Changes the parameters of the file system that `tree` is the root of. */
int mount_reconfigure(int tree, const string_list *parameters, struct error *err);

/* The rest return a negative errno, for the caller to put in context. */

/* Returns a bind mount of what `source` is open on, attached nowhere. */
int mount_clone(int source, bool recursive);

/* Mounts onto a descriptor, so a link swapped in after the lookup cannot redirect the mount. */
int mount_attach(int tree, int target);

/* Both of the above: returns the attached tree. */
int mount_bind(int source, int target, bool recursive);

int mount_set_attributes(int tree, struct mount_attributes attributes, bool recursive);
int mount_make_readonly(int tree, bool recursive);

/* Shows the ids on disk as those inside `user_namespace`. The tree has never been attached. */
int mount_map_ids(int tree, int user_namespace, bool recursive);

/* A private mount_clone() of a folder, with its ids mapped unless `user_namespace` is -1. */
int mount_clone_mapped(int dir, const char *path, int user_namespace, bool recursive);

/* `propagation` is MS_SLAVE or the like, perhaps with MS_REC. */
int mount_set_propagation(int tree, unsigned long propagation);

/* Whether `fd` is on a file system with this magic number. */
bool is_on_file_system(int fd, long magic);
