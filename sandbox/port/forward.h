/* `session forward`: takes connections in this process's event loop, and gives each a carrier. */
#pragma once

#include "sandbox/port/listener.h"
#include "sandbox/port/port.h"

/* Each is a process. */
#define MAX_CONNECTIONS 1000

struct forwarded_port {
	struct listener listener;
	int socket;
};
typedef ARRAY(struct forwarded_port) forwarded_ports;

/*
 * Takes the sockets. Returns 1 once the session has ended, or 0 once `stop` is readable. What goes
 * wrong with one connection is a warning.
 */
int forward_run(const struct port_target *target, const forwarded_ports *ports, int stop,
		struct error *err);
