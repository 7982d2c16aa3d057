/* A file's content, out of the file tool and into it. */
#include <signal.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/guest/files/tool.h"
#include "sandbox/workspace/workspace.h"

/* Of a file that claims to have no size, as those in /proc do. */
#define MAX_UNSIZED_BYTES (16 << 20)
#define CHUNK_BYTES (256 << 10)

static struct draft draft = NO_DRAFT;

static int check_regular(const struct stat *about)
{
	return S_ISREG(about->st_mode) ? 0 : S_ISDIR(about->st_mode) ? -EISDIR : -ENXIO;
}

int tool_read(const char *path)
{
	auto_close int file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	auto_packet struct packet entry = {FILE_ENTRY};
	auto_buffer struct buffer content = {};
	struct stat about = {};
	int result = file < 0 ? file : or_errno(fstat(file, &about)) ?: check_regular(&about);
	bool is_small = about.st_size <= about.st_blksize;

	if (result < 0 || (is_small && (result = read_all(file, MAX_UNSIZED_BYTES, &content)) < 0))
		return result;
	packet_add_number(&entry, FILE_SIZE, is_small ? (int64_t)content.size : about.st_size);
	if (tool_send(&entry) < 0 || write_all(STDOUT_FILENO, content.bytes, content.size) < 0)
		_exit(1);
	/* Only the end of the stream can say now that the file has shrunk. */
	for (off_t at = 0; !is_small && at < about.st_size;)
		if (sendfile(STDOUT_FILENO, file, &at, about.st_size - at) <= 0)
			_exit(1);
	return 0;
}

static int receive_content(int file)
{
	static char chunk[CHUNK_BYTES];

	for (struct packet_head head;;) {
		if (recv(STDIN_FILENO, &head, sizeof(head), MSG_WAITALL) != sizeof(head))
			return -EPIPE;
		if (head.kind != FILE_DATA)
			return head.kind == FILE_DONE && !head.size ? 0 : -EPROTO;
		for (ssize_t size; head.size; head.size -= size) {
			size = read(STDIN_FILENO, chunk, MIN(head.size, sizeof(chunk)));
			int result = size > 0 ? write_all(file, chunk, size) : -EPIPE;
			if (result < 0)
				return result;
		}
	}
}

static int set_attributes(struct arena *arena, int file, const struct packet *request)
{
	const string_list attributes = packet_list(arena, request, FILE_ATTRIBUTE);

	for_each(attribute, attributes) {
		char *value = arena_printf(arena, ATTRIBUTE_PREFIX "%s", *attribute);
		const char *name = strsep(&value, "=");
		if (value && fsetxattr(file, name, value, strlen(value), 0) < 0)
			return or_errno(-1);
	}
	return 0;
}

static void give_up(int signal)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): it only unlinks and closes. */
	draft_discard(&draft);
	_exit(128 + signal);
}

/* By way of a draft, so that an upload that breaks off leaves the file as it was. */
int tool_write(struct arena *arena, const char *path, const struct packet *request)
{
	const char *target = path_resolve(arena, path) ?: path, *name = path_last(target);
	struct stat about;
	int result = stat(target, &about) < 0
			     ? tool_make_parent(arena, target)
			     : check_regular(&about) ?: or_errno(access(target, W_OK));
	auto_close int folder =
		result
			?: open_at(AT_FDCWD, arena_copy(arena, target, name - target),
				   O_PATH | O_DIRECTORY);

	if (folder < 0)
		return folder;
	signal(SIGTERM, give_up);
	signal(SIGXFSZ, SIG_IGN);
	result = draft_open(folder, name, false, &draft)
			 ?: set_attributes(arena, draft.file, request)
			 ?: draft_inherit(&draft, name)
			 ?: receive_content(draft.file)
			 ?: or_errno(fsync(draft.file))
			 ?: draft_commit(&draft, name);
	draft_discard(&draft);
	/* A folder that can be written to need not be readable. */
	if (result == 0 && (result = sync_at(folder, ".")) == -EACCES)
		result = 0;
	return result ?: tool_send_entry(path);
}
