/* One TCP connection from the host to a port of a session's loopback. */
#pragma once

#include "sandbox/session/session.h"

/* A session as those see it who connect to it. They hold no lock. */
struct port_target {
	struct session_address address;
	struct container container;
};

// clang-format off
#define NO_PORT_TARGET {.container = NO_CONTAINER}
// clang-format on

/* Wakes only one that a reboot has left. Fails for what is no session, or one that has ended. */
int port_target_open(struct arena *arena, const struct session_address *address,
		     struct port_target *target, struct error *err);
void port_target_close(struct port_target *target);
#define auto_port_target __attribute__((cleanup(port_target_close)))

/*
 * Wakes the session, asks its init for the connection, and returns the stream. Whoever wants that
 * to count as use holds container_keep_awake() meanwhile, and then calls container_mark_used(). A
 * pause or a dump waits for no connection: the init resets them all.
 */
int port_connect(const struct port_target *target, uint16_t port, struct error *err);

/*
 * For a process without privileges: waits for the init's answer, after which the stream carries the
 * connection's bytes. -ECONNREFUSED if nothing listens.
 */
int port_await(int stream);

/* Puts a failure of that into words. */
int port_fail(const struct port_target *target, uint16_t port, int code, struct error *err);
