/* Passes a workload's "READY=1" on to the NOTIFY_SOCKET of runcage's caller, and nothing else. */
#pragma once

#include "runtime/state/container.h"

struct notify_relay {
	/* -1 if there is nothing to relay. */
	int socket;
	/* What the service manager is to take for the service's main process. */
	pid_t main_pid;
	bool ready;
};

void notify_relay_close(struct notify_relay *relay);
#define auto_notify_relay __attribute__((cleanup(notify_relay_close)))

bool notify_is_wanted(void);

/* Before the start. */
int notify_relay_open(const struct container *container, struct notify_relay *relay,
		      struct error *err);

/* Takes one message, when the socket is readable. `context` is the relay. */
void notify_relay_forward(void *context);

/* For a command that is about to exit: returns once the workload is ready, or has ended. */
void notify_relay_wait(struct notify_relay *relay, const struct process_identity *init);
