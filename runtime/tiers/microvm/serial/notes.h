/*
 * All that passes between runcage-vmm on the host and runcage-agent in the machine: notes over one
 * virtio serial port. The host trusts none of the guest's.
 */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* A saved machine has the agent that it was booted with, so any change here raises this. */
#define NOTES_VERSION 1

/* The most bytes of a note from the guest. */
#define NOTE_MAX_BYTES (64 << 10)

enum note_kind {
	/* From either side, about the channel `subject`. With a struct opening; with data; */
	NOTE_OPEN,
	NOTE_DATA,
	/* `value` bytes have been passed on; no more will be sent; no more will be read. */
	NOTE_TAKEN,
	NOTE_END,
	NOTE_REFUSE,
	/* A struct endpoint and a datagram for it, or the answer. `subject` is below MAX_DATAGRAMS.
	 */
	NOTE_DATAGRAM,

	/* From the guest when it has booted. Like a machine that stands still, it awaits NOTE_GO.
	 */
	NOTE_BOOTED,
	/* With a struct present. NOTE_GOING answers. */
	NOTE_GO,
	NOTE_GOING,
	/*
	 * NOTE_STANDING answers with the same `subject`, and the reason if `value` says that it
	 * cannot be saved. Neither side sends anything else after these two, so no byte is under
	 * way when the machine is saved.
	 */
	NOTE_STAND_STILL,
	NOTE_STANDING,

	/*
	 * About the process `subject`. A struct terminal_setup is followed by JSON: a struct
	 * guest_setup for FIRST_PROCESS, and an OCI process for any other. NOTE_STARTED answers
	 * with 0, or an errno and its text.
	 */
	NOTE_START,
	NOTE_STARTED,
	NOTE_SIGNAL,
	/* With a struct winsize. */
	NOTE_RESIZE,
	/* With the exit status, after the NOTE_END of each of its outputs. */
	NOTE_ENDED,

	/* From the guest: how often the limit `subject`, an enum guest_limit, has been hit. */
	NOTE_COUNT,
	/* From the host: each struct endpoint at which something listens on its loopback. */
	NOTE_LISTENERS,
};

/* `size` bytes follow. */
struct note {
	uint32_t kind;
	uint32_t subject;
	int32_t value;
	uint32_t size;
};

#define FIRST_PROCESS 0
#define MAX_DATAGRAMS 64

enum guest_limit {
	GUEST_MEMORY,
	GUEST_TASKS,
	GUEST_LIMITS
};

/* In network order. */
struct endpoint {
	uint32_t address;
	uint16_t port;
	uint16_t is_udp;
};

enum channel_purpose {
	/* Opened by the host: a stream that has come through the door. */
	CHANNEL_FOR_DOOR,
	/* By the guest: a process's standard stream, of which a terminal has only the first; */
	CHANNEL_FOR_STREAM,
	/* a connection to one of the host's listeners. */
	CHANNEL_FOR_CONNECTION,
};

struct opening {
	uint32_t purpose;
	uint32_t process, stream;
	struct endpoint endpoint;
	/* With a stream from the door: the time, which a guest that was frozen may have lost. */
	int64_t wall_ms;
};

struct terminal_setup {
	struct winsize size;
	uint32_t plain_newlines;
};

/* What a machine cannot know after a boot, or after it has stood still. */
struct present {
	int64_t wall_ms;
	uint8_t entropy[32];
	/* The limit on descriptors of the host's side. */
	uint32_t max_files;
	char host_name[72];
	/* Whether the host's side is a new one, which knows of no channel and only of
	 * FIRST_PROCESS. */
	uint32_t is_copy;
};
