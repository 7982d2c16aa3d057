/* One end of the serial port of notes.h, in the event loop, with channels for byte streams. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/tiers/microvm/serial/notes.h"

struct serial_side {
	bool is_host;
	/* Gets each note that is not for an open channel. False says that it is malformed. */
	bool (*take)(const struct note *note, const char *bytes);
	/* Told once that the port has closed, or why the other side is no longer heard. */
	void (*broke)(const char *why);
	/* Unless NULL, called before any data is sent. */
	void (*before_data)(void);
};

/* Takes `port`, which does not block. Channels and held notes outlast a port. */
void serial_attach(const struct serial_side *side, int port);
void serial_detach(void);

/* `note.size` counts `bytes`. */
void serial_send(struct note note, const void *bytes);
/* From now on notes are kept back, but for those of the next function. */
void serial_hold(void);
void serial_send_ahead(struct note note, const void *bytes);
void serial_release(void);
/* Drops the held notes and every channel, and tells nobody. */
void serial_forget(void);

/* What the port calls with its bytes. */
void serial_receive(const char *bytes, size_t size);

/* A channel takes both descriptors, which are not the same one. Either may be -1. */
struct channel_ends {
	int source, sink;
	/* As in struct pump. */
	bool is_shared;
	/* Unless NULL, called when both directions have ended. */
	void (*closed)(void *context);
	void *context;
};

/* Both directions of a socket, which it takes and makes non-blocking. */
struct channel_ends serial_socket_ends(int socket);

/* Returns its number. */
uint32_t serial_open(struct opening opening, struct channel_ends ends);
/* Answers a NOTE_OPEN. With no descriptor, that is a refusal. */
void serial_accept(uint32_t number, struct channel_ends ends);
/* Sends what the source holds now, and closes it. */
void serial_finish(uint32_t number);
/* Reads no more, and closes it once the sink has what has arrived. */
void serial_close(uint32_t number);

/* Between serial.c and channels.c. The second says whether the note is in order. */
const struct serial_side *serial_side(void);
bool channels_take(const struct note *note, const char *bytes);
void channels_forget(void);
