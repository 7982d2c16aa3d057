/*
 * Orders to the init of a tier with a kernel of its own. That init runs on the host's kernel, stays
 * while the guest is on disk, and listens on a socket in the container's folder.
 */
#pragma once

#include <stdint.h>

#include "runtime/launch/channel.h"

/* With this and a name as its arguments, the program behind a door only sets the host name. */
#define DOOR_NAMES_HOST "--host-name"

enum tier_order {
	/*
	 * With an empty file, to which it writes its kernel's state. After a failure the guest goes
	 * on. Otherwise it stands still until the connection brings ORDER_SLEEP or its end, and the
	 * init closes its own side once the guest goes on. A tier with `state_is_folder` gets an
	 * empty folder in place of the file, here and as its state. One that `caches_files` may get
	 * none, and only stands still.
	 */
	ORDER_SAVE,
	/* Ends every process of the guest and its kernel. The init stays. */
	ORDER_SLEEP,
	/*
	 * With a saved state. It is answered once the guest runs; a failure leaves it asleep. A
	 * guest that is not asleep goes on as it is, with -EALREADY. -ENOMEM, -EAGAIN and the like
	 * say that a later try may succeed, and -ENOTRECOVERABLE that none will.
	 */
	ORDER_WAKE,
	/* The tier may have more, from here on. */
	ORDER_OF_THE_TIER,
};

/* In the parent of a start. Returns the listening socket, or an error. */
int orders_listen(int state_dir, struct error *err);

/* Returns a connection. */
int orders_connect(int state_dir, struct error *err);

/* `fds` may be NULL. Returns the answer's value, which is not negative. */
int order_give(int connection, enum tier_order order, const struct fd_list *fds, int64_t deadline,
	       struct error *err);

/* The second half of that, for an order that was sent with channel_send(). */
int order_hear(int connection, int64_t deadline, struct error *err);

/* In the init. Returns the order, or a negative errno once the connection has ended. */
int order_take(int connection, struct fd_list *fds);
/* `err` counts only if `result` is negative. */
void order_reply(int connection, int result, const struct error *err);
