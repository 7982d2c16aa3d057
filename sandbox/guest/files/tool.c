/* The file tool's requests, but for those with a file's content. */
#include "sandbox/guest/files/tool.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define MAX_LIST_DEPTH 64
#define OPEN_FOLDERS 32

/* Only the first folder has to be readable. A file may go while it is being listed. */
static int list(const char *path, int64_t depth)
{
	auto_arena struct arena arena = {};
	DIR *listing = opendir(path);
	string_list names = {};

	if (!listing)
		return or_errno(-1);
	for (struct dirent *entry; (entry = next_entry(listing));)
		*array_push(&arena, &names) = arena_string(&arena, entry->d_name);
	closedir(listing);
	string_list_sort(&names);
	for_each(name, names) {
		const char *inner = arena_printf(&arena, "%s/%s", path[1] ? path : "", *name);
		auto_packet struct packet entry = {FILE_ENTRY};
		if (tool_describe(inner, &entry) < 0)
			continue;
		if (tool_send(&entry) < 0)
			_exit(1);
		if (depth > 1 && S_ISDIR(packet_number(&entry, FILE_MODE)))
			list(inner, depth > MAX_LIST_DEPTH ? MAX_LIST_DEPTH : depth - 1);
	}
	return 0;
}

static int make_folder(struct arena *arena, const char *path)
{
	struct stat about;

	if (stat(path, &about) == 0)
		return S_ISDIR(about.st_mode) ? -EEXIST : -ENOTDIR;
	return tool_make_parent(arena, path) ?: or_errno(mkdir(path, 0755));
}

static int move(struct arena *arena, const char *path, const char *destination)
{
	return or_errno(faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW))
		       ?: tool_make_parent(arena, destination)
		       ?: or_errno(rename(path, destination));
}

static int remove_one(const char *path, const struct stat *about, int type, struct FTW *place)
{
	(void)about, (void)type, (void)place;
	return remove(path) < 0 && errno != ENOENT ? errno : 0;
}

/* Not remove_tree_at(), whose openat2() gVisor lacks. What is not there is no failure. */
static int remove_all(const char *path)
{
	int error = nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);

	return error >= 0 ? -error : errno == ENOENT ? 0 : or_errno(-1);
}

static int answer(const struct packet *request)
{
	auto_arena struct arena arena = {};
	const char *path = tool_path(&arena, packet_text(request, FILE_PATH) ?: "");
	const char *destination = packet_text(request, FILE_DESTINATION);
	const struct packet done = {FILE_DONE};

	switch (request->kind) {
	case FILE_STAT:
		return tool_send_entry(path);
	case FILE_MAKE_FOLDER:
		return make_folder(&arena, path) ?: tool_send_entry(path);
	case FILE_MOVE:
		destination = tool_path(&arena, destination ?: "");
		return move(&arena, path, destination) ?: tool_send_entry(destination);
	case FILE_REMOVE:
		return remove_all(path) ?: tool_send(&done);
	case FILE_LIST:
		return list(path, packet_number(request, FILE_DEPTH)) ?: tool_send(&done);
	case FILE_READ:
		return tool_read(path);
	case FILE_WRITE:
		return tool_write(&arena, path, request);
	default:
		return -EOPNOTSUPP;
	}
}

/* A failure is the end, since a FILE_WRITE's data may follow it. */
int file_tool_run(void)
{
	auto_packet struct packet request = {};
	int result = or_errno(prctl(PR_SET_DUMPABLE, 0)) ?: tool_send(&(struct packet){FILE_DONE});

	while (result == 0)
		result = packet_receive(STDIN_FILENO, FILE_PACKET_MAX_BYTES, NO_DEADLINE, &request,
					NULL)
				 ?: answer(&request);
	tool_send(&(struct packet){result});
	return 0;
}
