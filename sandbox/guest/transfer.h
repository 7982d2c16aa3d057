/* The guest's side of the entries and contents in a stream, one piece at a time. */
#pragma once

#include "sandbox/stream/stream.h"
#include "sandbox/workspace/workspace.h"

struct transfer {
	struct stream *stream;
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

	struct draft draft;
	struct entry_header header;
	struct buffer path;
};

void transfer_open(struct transfer *transfer, struct stream *stream, int workspace);
void transfer_close(struct transfer *transfer);

/* Begins to send what `request` wants of the entries, which have to be in the transfer's arena. */
void transfer_send(struct transfer *transfer, const struct request *request, entry_list entries);
/* Whenever the stream is drained. */
void transfer_send_more(struct transfer *transfer);
void transfer_end(struct transfer *transfer, int error);

/* For each frame of a REQUEST_PUT. */
void transfer_receive(struct transfer *transfer, const struct frame *frame, const char *bytes);
