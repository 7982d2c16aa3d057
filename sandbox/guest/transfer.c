#include "sandbox/guest/transfer.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/guest/changes.h"

/* What sparse and linked files may add up to where there is no budget. */
#define INFLATED_BUDGET (1ULL << 30)

void transfer_open(struct transfer *transfer, struct stream *stream)
{
	*transfer = (struct transfer){stream, -1, .file = -1, .draft = NO_DRAFT};
}

void transfer_close(struct transfer *transfer)
{
	close_fd(&transfer->file);
	close_fd(&transfer->workspace);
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

/* Its size is announced first, so a file of /proc, which claims to have none, cannot be sent. */
static int send_lone_file(struct transfer *transfer, const struct request *request,
			  const char *path, const struct stat *about)
{
	struct entry_header entry = {ENTRY_SPECIAL, about->st_mode & S_IXUSR, about->st_size};
	auto_close int file = -1;

	if (S_ISREG(about->st_mode) && (file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK)) < 0)
		return file;
	if (file >= 0 && (entry.size || pread(file, &(char){0}, 1, 0) == 0))
		entry.kind =
			entry.size > (request->budget ?: UINT64_MAX) ? ENTRY_TOO_LARGE : ENTRY_FILE;
	stream_send(transfer->stream,
		    (struct frame){.type = FRAME_ENTRY, .size = 1, .entry = entry}, ".");
	if (entry.kind == ENTRY_FILE)
		transfer->file = take_fd(&file);
	transfer->left = entry.size;
	transfer_send_more(transfer);
	return 0;
}

static int send_tree(struct transfer *transfer, const struct request *request, const char *path)
{
	struct listing listing = {&transfer->arena};
	struct stat about;

	if (request->flags & FROM_ROOT) {
		if (stat(path, &about) < 0)
			return or_errno(-1);
		if (!S_ISDIR(about.st_mode))
			return send_lone_file(transfer, request, path, &about);
		transfer->workspace = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
		path = ".";
	}
	int result = transfer->workspace < 0 ? transfer->workspace
					     : workspace_list(transfer->workspace, path, &listing);
	if (result == 0)
		transfer_send(transfer, request, listing.entries);
	return result;
}

void transfer_send_tree(struct transfer *transfer, const struct request *request, const char *path)
{
	int result = send_tree(transfer, request, path);

	if (result < 0)
		transfer_end(transfer, result);
}

/* No link leads out of the guest's own root. */
static int make_folder_inside(int unused, const char *path)
{
	(void)unused;
	return make_directories(path, 0755) ?: open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

static int make_folder_outside(int root, const char *path)
{
	return make_in_root(root, path, S_IFDIR);
}

void transfer_expect(struct transfer *transfer, const struct request *request, bool is_inside)
{
	if (request->flags & FROM_ROOT)
		transfer->make_folder = is_inside ? make_folder_inside : make_folder_outside;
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
	const char *target = path + MIN(strlen(path) + 1, frame->size);
	bool is_folder = frame->entry.kind == ENTRY_FOLDER;
	auto_close int folder = -1;
	if (transfer->make_folder) {
		auto_free char *way = NULL;
		if (asprintf(&way, "/%.*s",
			     (int)(is_folder ? strlen(path) : (size_t)(path_last(path) - path)),
			     path) < 0)
			abort();
		folder = transfer->make_folder(transfer->workspace, way);
		if (folder < 0 || is_folder)
			return MIN(folder, 0);
		path = path_last(path);
	}
	int top = folder >= 0 ? folder : transfer->workspace;
	if (top < 0)
		return top;
	if (frame->entry.kind == ENTRY_FILE)
		return draft_open(top, path, frame->entry.is_executable, &transfer->draft)
			       ?: draft_inherit(&transfer->draft, path);
	return is_folder ? make_folder_beneath(top, path) : make_link(top, path, target);
}

static int complete_file(struct transfer *transfer)
{
	const lldiv_t parts = lldiv(MAX(transfer->header.modified, 0), 1000000000);
	const struct timespec time = {parts.quot,
				      transfer->header.modified ? parts.rem : UTIME_OMIT};
	int result = or_errno(futimens(transfer->draft.file, (struct timespec[]){time, time}))
			     ?: draft_commit(&transfer->draft, transfer->path.bytes);

	if (result == 0 && !transfer->make_folder)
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
