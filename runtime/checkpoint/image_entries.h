/* Reads and writes those of CRIU's files that are a list of messages. */
#pragma once

#include "base/arena.h"
#include "runtime/checkpoint/images.pb-c.h"

struct image_entries {
	const char *name;
	uint32_t magic[2];
	ARRAY(void *) messages;
};

/* A missing file has no entry: CRIU leaves such a one out. */
int image_entries_read(struct arena *arena, int dir, const char *name,
		       const ProtobufCMessageDescriptor *type, struct image_entries *entries,
		       struct error *err);
int image_entries_write(int dir, const struct image_entries *entries, struct error *err);
/* The same in the view of a restore, where the root of a user namespace has to read it. */
int image_entries_show(int view, const struct image_entries *entries, struct error *err);
