/* The messages between the parent and the child of a start. All have one size, and are checked. */
#pragma once

#include "base/error.h"
#include "base/socket.h"

enum message_type {
	/* From either side, with `error`. */
	MESSAGE_FAILED = 1,
	/* The parent's answer; to MESSAGE_OPEN_SOURCE it comes with a descriptor. */
	MESSAGE_GO_ON,
	/* From the first stage: it needs its id mappings; it has cloned the process `value`. */
	MESSAGE_MAP_IDS,
	MESSAGE_CLONED,
	/* To a process that awaits a network namespace: with one, or with none to make its own. */
	MESSAGE_ENTER_NETWORK,
	/* The parent's greeting to every process, with the descriptors for cgroup_enter(). */
	MESSAGE_ENTER_CGROUP,
	/* The rest are from the process, and each waits for MESSAGE_GO_ON. */
	MESSAGE_OPEN_SOURCE,
	/* With the index for foreign_configure(). */
	MESSAGE_CONFIGURE,
	MESSAGE_MOUNTED,
	MESSAGE_TERMINAL,
	MESSAGE_LISTENER,
	MESSAGE_DENIALS,
	MESSAGE_DOOR,
	MESSAGE_CHMOD_HELPER,
	MESSAGE_READY,
	/* Not of a start: see runtime/tiers/orders.h. */
	MESSAGE_ORDER,
};

struct message {
	enum message_type type;
	int value;
	struct error error;
};

int channel_open(int ends[2], struct error *err);

/* `fds` may be NULL. */
int channel_send(int channel, enum message_type type, int value, const struct fd_list *fds,
		 struct error *err);
void channel_send_failure(int channel, const struct error *failure);

/* MESSAGE_FAILED comes back as the error that it is, and the other end's close as -EPIPE. */
int channel_receive(int channel, struct message *message, struct fd_list *fds, struct error *err);
int channel_expect(int channel, enum message_type type, struct message *message,
		   struct fd_list *fds, struct error *err);

/*
 * These use read() and write() alone, so they work under a config's filter, and on a FIFO.
 * channel_ask() sends and waits for MESSAGE_GO_ON, whose value it returns.
 */
int channel_ask(int channel, enum message_type type, int value, struct error *err);
void channel_write_failure(int fd, const struct error *failure);
int channel_read(int fd, struct message *message, struct error *err);
