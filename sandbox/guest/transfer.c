#include "sandbox/guest/transfer.h"

#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/guest/changes.h"

/* What sparse and linked files may add up to where there is no budget. */
#define INFLATED_BUDGET (1ULL << 30)

void transfer_open(struct transfer *transfer, struct stream *stream, int workspace)
{
	*transfer = (struct transfer){stream, workspace, .file = -1, .draft = NO_DRAFT};
}

void transfer_close(struct transfer *transfer)
{
	close_fd(&transfer->file);
	draft_discard(&transfer->draft);
	buffer_release(&transfer->path);
	arena_release(&transfer->arena);
}

void transfer_end(struct transfer *transfer, int error)
{
	draft_discard(&transfer->draft);
	transfer->is_done = true;
	stream_send(transfer->stream,
		    (struct frame){.type = FRAME_DONE,
				   .done = {error, transfer->count, transfer->moment}},
		    NULL);
}

/* The files that take as much space as they say come first. */
static void keep_within(entry_list *entries, uint64_t limit)
{
	uint64_t budget = limit ?: INFLATED_BUDGET;

	for (int inflated = false; inflated <= true; inflated++) {
		for_each(entry, *entries) {
			if ((entry->is_sparse || entry->has_other_names) != inflated)
				continue;
			if (entry->size > budget && (inflated || limit))
				entry->kind = ENTRY_TOO_LARGE;
			else
				budget -= MIN(budget, entry->size);
		}
	}
}

static void send_entry(struct transfer *transfer, const struct tree_entry *entry)
{
	struct frame frame = {.type = FRAME_ENTRY,
			      .size = strlen(entry->path),
			      .entry = {entry->kind, entry->is_executable, entry->size}};
	struct stat about;

	if (entry->kind == ENTRY_FOLDER && !transfer->sends_contents)
		return;
	if (entry->kind == ENTRY_FILE && transfer->sends_contents) {
		transfer->left = entry->size;
		transfer->file =
			open_beneath(transfer->workspace, entry->path, O_RDONLY | O_NONBLOCK);
		if (transfer->file < 0 || fstat(transfer->file, &about) < 0 ||
		    !S_ISREG(about.st_mode)) {
			close_fd(&transfer->file);
			frame.entry.kind = ENTRY_UNREADABLE;
		}
	}
	stream_send(transfer->stream, frame, entry->path);
}

static void send_content(struct transfer *transfer)
{
	static char chunk[FRAME_MAX_BYTES];
	ssize_t size = read(transfer->file, chunk, MIN(transfer->left, sizeof(chunk)));
	struct frame frame = {.type = FRAME_CLOSE, .channel = CHANNEL_FILE};

	if (size > 0) {
		frame.type = FRAME_DATA;
		frame.size = size;
		transfer->left -= size;
	} else {
		close_fd(&transfer->file);
	}
	stream_send(transfer->stream, frame, chunk);
}

void transfer_send_more(struct transfer *transfer)
{
	while (!transfer->is_done && transfer->stream->unsent.size < FRAME_MAX_BYTES) {
		if (transfer->file >= 0)
			send_content(transfer);
		else if (transfer->count < transfer->entries.count)
			send_entry(transfer, &transfer->entries.items[transfer->count++]);
		else
			transfer_end(transfer, 0);
	}
}

void transfer_send(struct transfer *transfer, const struct request *request, entry_list entries)
{
	keep_within(&entries, request->budget);
	transfer->entries = entries;
	transfer->sends_contents = request->flags & SENDS_CONTENTS;
	transfer_send_more(transfer);
}

static int make_link(int workspace, const char *path, const char *target)
{
	auto_close int folder = open_parent(workspace, path, true);

	if (folder < 0)
		return folder;
	if (unlinkat(folder, path_last(path), 0) < 0 && errno != ENOENT)
		return or_errno(-1);
	return or_errno(symlinkat(target, folder, path_last(path)));
}

static int receive_entry(struct transfer *transfer, const struct frame *frame, const char *bytes)
{
	transfer->header = frame->entry;
	transfer->count++;
	transfer->path.size = 0;
	buffer_add(&transfer->path, bytes, frame->size);

	const char *path = transfer->path.bytes;
	if (frame->entry.kind == ENTRY_FILE)
		return draft_open(transfer->workspace, path, frame->entry.is_executable,
				  &transfer->draft);
	if (frame->entry.kind == ENTRY_FOLDER)
		return make_folder_beneath(transfer->workspace, path);
	return make_link(transfer->workspace, path, path + MIN(strlen(path) + 1, frame->size));
}

static int complete_file(struct transfer *transfer)
{
	const lldiv_t parts = lldiv(MAX(transfer->header.modified, 0), 1000000000);
	const struct timespec time = {parts.quot, parts.rem};
	int result = or_errno(futimens(transfer->draft.file, (struct timespec[]){time, time}))
			     ?: draft_commit(&transfer->draft, transfer->path.bytes);

	if (result == 0)
		changes_accept(transfer->path.bytes);
	return result;
}

void transfer_receive(struct transfer *transfer, const struct frame *frame, const char *bytes)
{
	int result = 0;

	if (transfer->is_done)
		return;
	if (frame->type == FRAME_ENTRY)
		result = receive_entry(transfer, frame, bytes);
	else if (frame->type == FRAME_DATA)
		result = write_all(transfer->draft.file, bytes, frame->size);
	else if (frame->type == FRAME_CLOSE)
		result = complete_file(transfer);
	if (result < 0 || frame->type == FRAME_DONE)
		transfer_end(transfer, result);
}
