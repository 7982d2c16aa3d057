/* The front's end of a stream to the file tool: see sandbox/stream/file_packets.h. */
#pragma once

#include "sandbox/stream/file_packets.h"
#include "server/front/link.h"

/* Returns the stream. `user` may be NULL. */
int file_tool_open(struct link *link, const char *user, struct error *err);

/* In the rest, `path` is for a message. Sending releases the packet. */
int file_tool_send(int tool, struct packet *request, const char *path, struct error *err);
int file_tool_receive(int tool, struct packet *answer, const char *path, struct error *err);
/* Both, for a request that has only that path. */
int file_tool_ask(int tool, enum file_packet kind, const char *path, struct packet *answer,
		  struct error *err);
int file_tool_send_data(int tool, const char *bytes, size_t size, const char *path,
			struct error *err);
/* Some of the bare bytes after a FILE_READ. */
ssize_t file_tool_read(int tool, char *bytes, size_t size);

int file_fail(int code, const char *path, struct error *err);
