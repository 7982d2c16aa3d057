#include "sandbox/call/files.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

struct download download_into(const struct guest *guest, int folder, struct file_report *report)
{
	return (struct download){guest->container->arena, report, folder,
				 guest->limits.disk ?: UINT64_MAX, .draft = NO_DRAFT};
}

void download_close(struct download *download)
{
	draft_discard(&download->draft);
}

static void skip(struct download *download, const char *path, const char *reason)
{
	*array_push(download->arena, &download->report->skipped) =
		(struct string_pair){path, reason};
}

/* Whether something in the folder has the name already, which the command could foresee. */
static bool is_clash(int result)
{
	return result == -EISDIR || result == -ENOTDIR || result == -ELOOP || result == -EXDEV ||
	       result == -EEXIST;
}

static void note_failure(struct download *download, const char *path, int result)
{
	if (result < 0 && !is_clash(result) && !download->failure.code)
		(void)fail(&download->failure, result, "copy %s out of the sandbox", path);
}

static void give_up_file(struct download *download, int result)
{
	struct file_report *report = download->report;
	const char *path = report->files.items[--report->files.count].path;

	draft_discard(&download->draft);
	note_failure(download, path, result);
	skip(download, path, is_clash(result) ? "clash" : "write_failed");
}

/* Where it goes beneath the host's folder. An empty path, which fails, for what was not asked for.
 */
static const char *place_of(const struct download *download, const char *path)
{
	if (!download->name)
		return path;
	if (text_is(path, download->name))
		return download->new_name;
	if (download->is_one_file)
		return "";
	return text_after(text_after(path, download->name), "/") ?: "";
}

static void take_entry(struct download *download, const struct entry_header *entry,
		       const char *name)
{
	const char *path = arena_string(download->arena, name);
	int result = 0;

	draft_discard(&download->draft);
	if (entry->kind == ENTRY_FOLDER) {
		if (download->folder >= 0)
			note_failure(
				download, path,
				make_folder_beneath(download->folder, place_of(download, path)));
		return;
	}
	if (entry->kind != ENTRY_FILE) {
		skip(download, path, entry_kind_names[entry->kind % ENTRY_KINDS]);
		return;
	}
	*array_push(download->arena, &download->report->files) =
		(struct listed_file){path, entry->size};
	download->draft_path = place_of(download, path);
	if (download->folder >= 0)
		result = draft_open(download->folder, download->draft_path, entry->is_executable,
				    &download->draft);
	if (result < 0)
		give_up_file(download, result);
}

void download_take(struct download *download, const struct message_buffer *message)
{
	const struct frame *frame = &message->frame;
	int result = 0;

	if (frame->type == FRAME_ENTRY)
		take_entry(download, &frame->entry, message->bytes);
	else if (download->draft.file < 0)
		return;
	else if (frame->type == FRAME_CLOSE)
		result = draft_commit(&download->draft, download->draft_path);
	else if (frame->size > download->budget)
		result = -EDQUOT;
	else if ((result = write_all(download->draft.file, message->bytes, frame->size)) == 0)
		download->budget -= frame->size;
	if (result < 0)
		give_up_file(download, result);
}

int download_conclude(struct download *download, struct guest *guest, struct error *err)
{
	if (download->failure.code)
		*err = download->failure;
	else if (download->moment)
		guest->reported = download->moment;
	return download->failure.code;
}

int guest_choose_output(struct guest *guest, const char *path, struct error *err)
{
	if (!path)
		return 0;
	guest->output = make_directories(path, 0755)
				?: or_errno(access(path, W_OK))
				?: open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	return guest->output < 0 ? fail(err, guest->output, "--output %s", path) : 0;
}

unsigned download_flags(const struct guest *guest, bool lists, bool is_last)
{
	unsigned flags = guest->output >= 0 ? SENDS_ENTRIES | SENDS_CONTENTS
			 : lists	    ? SENDS_ENTRIES
					    : 0;
	/* Nobody would ask later, or nothing would remember. */
	bool forgets = is_last || !guest->container->record.has_door;

	return !guest->meter.has_workspace || (!flags && forgets) ? 0 : flags | TRACKS_CHANGES;
}

static int receive_first(struct exchange *exchange, const struct guest *guest,
			 struct request request, const struct buffer *text,
			 struct message_buffer *message, struct error *err)
{
	request.budget = guest->limits.disk;
	return exchange_open(exchange, guest, request, text, err)
		       ?: exchange_listen(exchange, NULL, err)
		       ?: exchange_receive(exchange, message, err);
}

static int receive_rest(struct exchange *exchange, struct guest *guest, struct download *download,
			struct message_buffer *message, struct error *err)
{
	while (message->frame.type != FRAME_DONE) {
		download_take(download, message);
		if (exchange_receive(exchange, message, err) < 0)
			return err->code;
	}
	if (message->frame.done.error)
		return fail(err, message->frame.done.error, "read the sandbox's files");
	download->moment = message->frame.done.moment;
	return download_conclude(download, guest, err);
}

static int ask_for_changes(struct guest *guest, unsigned flags, const struct buffer *paths,
			   struct file_report *report, struct error *err)
{
	const struct request request = {REQUEST_CHANGES, flags, .since = guest->reported};
	auto_download struct download download = download_into(guest, guest->output, report);
	auto_exchange struct exchange exchange = NO_EXCHANGE;
	struct message_buffer message;

	return receive_first(&exchange, guest, request, paths, &message, err)
		       ?: receive_rest(&exchange, guest, &download, &message, err);
}

int guest_get_changes(struct guest *guest, struct file_report *report, struct error *err)
{
	unsigned flags = download_flags(guest, true, false);

	return report ? ask_for_changes(guest, flags, NULL, report, err)
		      : ask_for_changes(guest, flags & TRACKS_CHANGES, NULL,
					&(struct file_report){}, err);
}

int guest_prepare_changes(struct guest *guest, struct error *err)
{
	return ask_for_changes(guest, PREPARES_CHANGES, NULL, &(struct file_report){}, err);
}

int guest_make_workspace(struct guest *guest, struct error *err)
{
	auto_close int folder = meter_open_workspace(&guest->meter);

	return folder == -ENOENT
		       ? ask_for_changes(guest, MAKES_WORKSPACE, NULL, &(struct file_report){}, err)
		       : 0;
}

int guest_accept(struct guest *guest, const struct buffer *paths, struct error *err)
{
	return ask_for_changes(guest, 0, paths, &(struct file_report){}, err);
}

/* Into `path` if that is a folder. It replaces nothing but a regular file. */
static int aim_at_file(struct download *download, const char *path, struct error *err)
{
	int folder = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	const char *name = download->new_name = path_last(folder >= 0 ? download->name : path);
	struct stat present;

	if (folder < 0)
		folder =
			open_at(AT_FDCWD,
				name == path ? "." : arena_copy(download->arena, path, name - path),
				O_PATH | O_DIRECTORY);
	if (folder < 0)
		return fail(err, folder, "copy %s to %s", download->name, path);
	if (fstatat(folder, name, &present, AT_SYMLINK_NOFOLLOW) < 0 || S_ISREG(present.st_mode))
		return folder;
	close(folder);
	return refuse(err, "copy %s to %s: what is there is not a regular file", download->name,
		      path);
}

static int aim_at_folder(struct download *download, const char *path, struct error *err)
{
	int folder = make_directories(path, 0755) ?: open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	if (folder < 0)
		return fail(err, folder, "copy %s to %s", download->name, path);
	download->new_name = ".";
	return folder;
}

/* As the guest's entries have it. */
static const char *name_in_answer(const char *name)
{
	return *name == '/' ? "." : name;
}

/* Gets as far as the first frame. Returns ENTRY_FILE or ENTRY_FOLDER. */
static int ask_for(struct exchange *exchange, const struct guest *guest, const char *name,
		   struct message_buffer *message, struct error *err)
{
	const struct request request = {REQUEST_GET, SENDS_ENTRIES | SENDS_CONTENTS |
							     (*name == '/' ? FROM_ROOT : 0)};
	const struct frame *first = &message->frame;

	if (receive_first(exchange, guest, request, &(struct buffer){(char *)name, strlen(name)},
			  message, err) < 0)
		return err->code;
	bool is_itself =
		first->type == FRAME_ENTRY && text_is(message->bytes, name_in_answer(name));
	unsigned kind = is_itself ? first->entry.kind % ENTRY_KINDS : ENTRY_FOLDER;
	int error = first->type == FRAME_DONE ? first->done.error : 0;
	if (kind == ENTRY_LINK || (error == -ELOOP && *name != '/'))
		return refuse(err, "get %s: a symbolic link in the workspace is not followed",
			      name);
	if (error)
		return fail(err, error, "get %s", name);
	if (kind != ENTRY_FILE && kind != ENTRY_FOLDER && kind != ENTRY_TOO_MANY)
		return refuse(err, "get %s: not copied out (%s)", name, entry_kind_names[kind]);
	return kind == ENTRY_FILE ? ENTRY_FILE : ENTRY_FOLDER;
}

int guest_get(struct guest *guest, const char *name, const char *path, struct file_report *report,
	      struct error *err)
{
	auto_download struct download download = download_into(guest, -1, report);
	auto_exchange struct exchange exchange = NO_EXCHANGE;
	struct message_buffer message;
	int kind = ask_for(&exchange, guest, name, &message, err);

	if (kind < 0)
		return kind;
	download.name = name;
	download.is_one_file = kind == ENTRY_FILE;
	auto_close int folder = download.folder =
		(download.is_one_file ? aim_at_file : aim_at_folder)(&download, path, err);
	download.name = name_in_answer(name);
	if (!download.is_one_file && text_is(download.name, "."))
		download.name = NULL;
	return folder < 0 ? folder : receive_rest(&exchange, guest, &download, &message, err);
}

int guest_get_content(struct guest *guest, const char *name, int stream, struct error *err)
{
	auto_exchange struct exchange exchange = NO_EXCHANGE;
	struct message_buffer message;
	const struct frame *frame = &message.frame;
	int kind = ask_for(&exchange, guest, name, &message, err);

	if (kind != ENTRY_FILE)
		return kind < 0 ? kind : refuse(err, "get %s: a folder cannot be streamed", name);
	while (exchange_receive(&exchange, &message, err) == 0) {
		if (frame->type == FRAME_CLOSE)
			return 0;
		if (frame->type != FRAME_DATA)
			return fail(err, frame->done.error, "get %s", name);
		int result = write_all(stream, message.bytes, frame->size);
		if (result < 0)
			return fail(err, result, "write out %s", name);
	}
	return err->code;
}
