/*
 * What the sandbox's init and runcage say to each other. An init that is given a command has a
 * SOCK_SEQPACKET socket as descriptor 3. It waits for one byte, runs the command, answers with one
 * report, and exits once the socket is closed. An init with no command serves a session: see
 * session/protocol.h.
 */
#pragma once

#include <stdint.h>

#define INIT_CHANNEL_FD 3
#define INIT_PROTOCOL_VERSION 1

struct init_report {
	uint32_t version;
	/* The errno with which the command could not be started, or 0. */
	int32_t start_error;
	/* As wait() gives it. */
	int32_t status;
	/* Bit N - 1 is set if signal N ended any process that the init reaped. */
	uint64_t fatal_signals;
};
