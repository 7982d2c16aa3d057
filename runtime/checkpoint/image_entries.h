/* Reads and writes those of CRIU's files that are a list of messages. */
#pragma once

#include "base/arena.h"
#include "runtime/checkpoint/images.pb-c.h"

struct image_entries {
	const char *name;
	uint32_t magic[2];
	ARRAY(void *) messages;
};

/* CRIU leaves out a file that would have no entry. */
int image_entries_read(struct arena *arena, int dir, const char *name,
		       const ProtobufCMessageDescriptor *type, struct image_entries *entries,
		       struct error *err);
int image_entries_write(int dir, const struct image_entries *entries, struct error *err);

/*
 * Takes away the init's parent-death signal. It tied the init to the command that started it, and
 * would kill a restored one as soon as a detached `restore` returns.
 */
int image_untie_init(struct arena *arena, int dir, struct error *err);
