/*
 * The /etc/resolv.conf and /etc/hosts of a container with egress. It sees copies in its state
 * folder, which send every allowed name to the relay. The engine's own are kept for the dialer.
 * With injected headers, it sees the certificates to trust in the same way: see secrets.h.
 */
#pragma once

#include "runtime/state/container.h"

/* The address of the relay's DNS server, unless a pod's other container has it. In host order. */
#define FIRST_RESOLVER 0x7f400035U

enum name_file {
	NAME_FILE_RESOLV_CONF,
	NAME_FILE_HOSTS,
	NAME_FILES,
};

/* What the config had mounted there, or NULL. */
struct name_files {
	const char *sources[NAME_FILES];
};

/* Points the config's mounts at the copies, which name_files_make() has yet to make. */
void name_files_redirect(struct arena *arena, const char *root, const char *id,
			 struct oci_config *config, const struct profile *profile,
			 struct name_files *files);
int name_files_make(int dir, const struct name_files *files, const struct profile *profile,
		    struct error *err);

/* For a copy of the container's config that is to outlast its state folder. */
void name_files_undo_redirect(const struct container *container, struct oci_config *config);

/* The allowed names that it has looked up. Its programs may use their addresses ever after. */
string_list name_files_read_looked_up(const struct container *container);
int name_files_write_looked_up(int dir, const string_list *names);

int name_files_set_resolver(const struct container *container, uint32_t address, struct error *err);

/* The engine's file if `from_engine` and there is one, or else the host's. Returns a descriptor. */
int name_file_open_outer(const struct container *container, enum name_file file, bool from_engine,
			 struct error *err);
