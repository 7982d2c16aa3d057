/*
 * The process that stays with a container for its time limit, its egress or its audit log. It holds
 * none of the caller's descriptors, lasts across hibernations, and ends with the container. If it
 * is killed, so is the container.
 */
#pragma once

#include "runtime/state/container.h"

/*
 * Call it with the exclusive lock, once the init exists and before its program runs: just before
 * container_start(). It costs nothing if the container needs no supervisor. After a failure the
 * caller destroys the container.
 *
 * The supervisor is orphaned, so a subreaper has to reap children that it does not know. The time
 * limit counts from NOTICE_START (see runtime/state/notice.h).
 */
int supervisor_start(struct container *container, struct error *err);

/*
 * The same for a caller that stays until the end, to send NOTICE_LIMIT and NOTICE_EXITED and to
 * destroy the container. The log's last line waits for that, or for the caller's death.
 */
int supervisor_start_attended(struct container *container, struct error *err);

/* The same for a restore: its `before_resume`, with the container that it fills as the context. */
int supervisor_start_restored(void *container, pid_t init, struct error *err);

/* Ends the supervisor of a frozen container, which is to get a new one before it is thawed. */
int supervisor_release(struct container *container, struct error *err);
