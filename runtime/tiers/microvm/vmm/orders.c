/* Serves runtime/tiers/orders.h, and `exec` on a socket of the container's own. */
#include <stdlib.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

/* The connection that the guest is being saved or woken for, or stands still for. */
static struct watch *holder;
static bool stands_still;

static int carry_out(struct watch *connection, int order, const struct fd_list *fds,
		     struct error *err)
{
	if (holder && holder != connection)
		return fail_saying(err, -EAGAIN, "the microVM is being saved or woken");
	if (order == ORDER_WAKE && !guest_is_asleep())
		return fail_saying(err, -EALREADY, "the microVM is awake");
	holder = connection;
	if (order == ORDER_WAKE && fds->count == 1)
		return guest_load(fds->fds[0], false, err);
	if (order == ORDER_SAVE && !guest_is_asleep() && !stands_still) {
		stands_still = guest_save(fds->count ? fds->fds[0] : -1, err) == 0;
		return stands_still ? 0 : err->code;
	}
	if (order != ORDER_SLEEP || !stands_still)
		return refuse(err, "the microVM cannot take the order %d now", order);
	stands_still = false;
	guest_sleep();
	return 0;
}

static void take_order(void *context)
{
	struct watch *connection = context;
	auto_fd_list struct fd_list fds = {};
	int order = order_take(connection->fd, &fds);
	struct error err;

	/* The loop turns while an order is carried out. */
	watch_for(connection, 0);
	if ((order == ORDER_EXEC || order == ORDER_EXEC_ON_TERMINAL) && fds.count == 4)
		process_exec(take_fd(&connection->fd), &fds, order == ORDER_EXEC_ON_TERMINAL);
	else if (order >= 0)
		order_reply(connection->fd, carry_out(connection, order, &fds, &err), &err);
	else if (holder == connection && stands_still)
		guest_go_on();
	if (holder == connection && (order < 0 || !stands_still)) {
		holder = NULL;
		stands_still = false;
	}
	if (order >= 0 && connection->fd >= 0) {
		watch_for(connection, POLLIN);
		return;
	}
	watch_close(connection);
	free(connection);
}

static void take_connection(void *context)
{
	const struct watch *listener = context;
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct watch *connection = fd < 0 ? NULL : calloc(1, sizeof(*connection));

	if (!connection) {
		close_fd(&fd);
		return;
	}
	*connection = (struct watch){fd, take_order, connection};
	watch_for(connection, POLLIN);
}

int orders_start(struct error *err)
{
	static struct watch orders = {MACHINE_FD_ORDERS, take_connection, &orders};
	static struct watch execs = {-1, take_connection, &execs};

	execs.fd = unix_listen(MACHINE_EXEC_SOCKET, SOCK_SEQPACKET | SOCK_NONBLOCK);
	if (execs.fd < 0)
		return fail(err, execs.fd, "make " MACHINE_EXEC_SOCKET);
	watch_for(&orders, POLLIN);
	watch_for(&execs, POLLIN);
	return 0;
}
