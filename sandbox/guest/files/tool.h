/* The file tool and the watch tool: see stream/file_packets.h. They have only their user's rights.
 */
#pragma once

#include "sandbox/stream/file_packets.h"
#include "sandbox/stream/packet.h"

/* In extended attributes, before a FILE_ATTRIBUTE's name. */
#define ATTRIBUTE_PREFIX "user.runcage."

/* Each returns an exit status. */
int file_tool_run(void);
int watch_tool_run(const char *given, const char *flags);

/* The rest return 0 or a negative errno. */

/* Absolute and clean. */
const char *tool_path(struct arena *arena, const char *given);
/* Adds the fields of an entry. A link is not followed. */
int tool_describe(const char *path, struct packet *entry);
int tool_send(const struct packet *packet);
int tool_send_entry(const char *path);
int tool_make_parent(struct arena *arena, const char *path);

int tool_read(const char *path);
int tool_write(struct arena *arena, const char *path, const struct packet *request);
