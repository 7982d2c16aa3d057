/* The guest's side of the entries and contents in a stream, one piece at a time. */
#pragma once

#include "sandbox/stream/stream.h"
#include "sandbox/workspace/workspace.h"

struct transfer {
	struct stream *stream;
	/* Its own, or a negative errno. A request FROM_ROOT has another folder in its place. */
	int workspace;
	struct arena arena;
	/* How many entries have been sent, or received. */
	size_t count;
	/* Whether the FRAME_DONE is on its way. */
	bool is_done;
	int64_t moment;

	entry_list entries;
	bool sends_contents;
	int file;
	uint64_t left;

	/* For a request FROM_ROOT: opens a folder, and makes it if need be. */
	int (*make_folder)(int root, const char *path);
	struct draft draft;
	struct entry_header header;
	struct buffer path;
};

void transfer_open(struct transfer *transfer, struct stream *stream);
void transfer_close(struct transfer *transfer);

/* Begins to send what `request` wants of the entries, which have to be in the transfer's arena. */
void transfer_send(struct transfer *transfer, const struct request *request, entry_list entries);
/* For a REQUEST_GET. */
void transfer_send_tree(struct transfer *transfer, const struct request *request, const char *path);
/* Whenever the stream is drained. */
void transfer_send_more(struct transfer *transfer);
void transfer_end(struct transfer *transfer, int error);

/* For a REQUEST_PUT. Outside, one FROM_ROOT takes the transfer's workspace for the root. */
void transfer_expect(struct transfer *transfer, const struct request *request, bool is_inside);
/* For each of its frames. */
void transfer_receive(struct transfer *transfer, const struct frame *frame, const char *bytes);
