/* The sandbox's side of a forwarded connection: see REQUEST_CONNECT. */
#pragma once

#include <stdint.h>

/* Takes the stream's socket. Answers on it, and then joins it to that port of the loopback. */
void connect_start(int socket, uint16_t port);

/*
 * Before a pause or a dump: a stream leads outside, so CRIU could not save it. Connections get a
 * moment to end, and are then reset. Until then, this holds a copy of the knock's socket open.
 */
void connect_wind_up(int knock);
