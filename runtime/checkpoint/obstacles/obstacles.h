/*
 * CRIU dumps some things that it cannot restore, and drops others with at most a line in its log.
 * These find them while the processes are still there. Each fails with the reason.
 */
#pragma once

#include "runtime/checkpoint/subject.h"

/* Before the dump. */

/* CRIU saves the init's descendants, and no other process. Fails with -EBUSY. */
int obstacles_in_strays(const struct subject *subject, struct error *err);
int obstacles_in_family(struct subject *subject, struct error *err);
int obstacles_in_descriptors(struct subject *subject, struct error *err);
int obstacles_in_device(struct subject *subject, const struct open_file *file, struct error *err);
/* Also sets the manifest's `tcp_inside`. */
int obstacles_in_sockets(struct subject *subject, struct error *err);
int obstacles_in_mounts(struct subject *subject, struct error *err);
int obstacles_in_ipc(struct subject *subject, struct error *err);
int obstacles_in_protection_keys(struct subject *subject, struct error *err);

/* After it, in CRIU's own list of what has to be opened by name. `nameless` may be NULL. */
int obstacles_in_file(struct subject *subject, const Criu__File *file,
		      const Criu__Nameless *nameless, struct error *err);

/* After one that failed. CRIU makes terminals non-blocking to read them, and leaves them so. */
void obstacles_mend_terminals(const struct subject *subject);
