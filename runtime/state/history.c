/*
 * Deleted containers, as entries of one size. Each is added by one write with O_APPEND, so nobody
 * waits for a lock. Whoever adds the thousandth renames the file, over the one before.
 */
#include "runtime/state/history.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"

#define NEWER_FILE ".endings"
#define OLDER_FILE ".endings.old"
#define ENTRY_VERSION "1"
/* A page holds a whole number of them, so a full file system takes all of one or nothing. */
#define ENTRY_BYTES 512
#define ENTRIES_IN_FILE 1000
/* Writers that had it open as it was renamed may add more, and a rename may be missed. */
#define MAX_FILE_BYTES (4 * ENTRIES_IN_FILE * ENTRY_BYTES)
#define FLAGS (O_NOFOLLOW | O_NONBLOCK)
#define LOST "?"

/* Each ends with a NUL. The reasons follow in the same way, as far as there is room. */
enum field {
	FIELD_VERSION,
	FIELD_ID,
	FIELD_DELETED,
	FIELD_EXIT_STATUS,
	FIELD_CAUSE,
	FIELD_LIMITS,
	FIELDS
};

static void encode(struct arena *arena, const struct end_report *report, char entry[ENTRY_BYTES])
{
	const char *limits = report->counters_are_lost ? LOST : "";
	string_list texts = {};

	for_each(limit, report->limits_hit)
		limits = arena_printf(arena, "%s %s", limits, *limit);
	const char *fields[FIELDS] = {
		ENTRY_VERSION,
		report->id,
		arena_printf(arena, "%.19sZ", timestamp_now().text),
		report->exit_status.set ? arena_printf(arena, "%d", report->exit_status.value) : "",
		report->cause,
		limits,
	};
	for_each_in_array(field, fields)
		*array_push(arena, &texts) = *field;
	for_each(reason, report->reasons)
		*array_push(arena, &texts) = *reason;

	size_t used = 0;
	for (size_t i = 0; i < texts.count && used < ENTRY_BYTES; i++)
		used += snprintf(entry + used, ENTRY_BYTES - used, "%s", texts.items[i]) + 1;
}

/* False for an entry of another version, or a damaged one. */
static bool decode(struct arena *arena, const char *entry, struct end_report *report)
{
	string_list texts = {};
	uint64_t status;

	if (entry[ENTRY_BYTES - 1])
		return false;
	for (const char *at = entry; at < entry + ENTRY_BYTES && (texts.count < FIELDS || *at);
	     at += strlen(at) + 1)
		*array_push(arena, &texts) = at;
	if (texts.count < FIELDS || !text_is(texts.items[FIELD_VERSION], ENTRY_VERSION))
		return false;

	const char *limits = texts.items[FIELD_LIMITS];
	*report = (struct end_report){
		.id = texts.items[FIELD_ID],
		.deleted = texts.items[FIELD_DELETED],
		.cause = texts.items[FIELD_CAUSE],
		.limits_hit = split_words(arena, limits + strspn(limits, LOST " ")),
		.counters_are_lost = text_after(limits, LOST) != NULL,
	};
	if (parse_unsigned(texts.items[FIELD_EXIT_STATUS], UINT8_MAX, &status) == 0)
		set_optional(report->exit_status, (int)status);
	for (size_t i = FIELDS; i < texts.count; i++)
		*array_push(arena, &report->reasons) = texts.items[i];
	return true;
}

/* Root may delete a user's container, and the user has to be able to add the next. */
static int open_to_add(const char *root, const char *path)
{
	int fd = open_at(AT_FDCWD, path, O_WRONLY | O_APPEND | FLAGS);
	struct stat folder;

	if (fd != -ENOENT)
		return fd;
	fd = open_at(AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | FLAGS);
	if (fd >= 0 && stat(root, &folder) == 0 && folder.st_uid != geteuid())
		(void)!fchown(fd, folder.st_uid, folder.st_gid);
	return fd == -EEXIST ? open_at(AT_FDCWD, path, O_WRONLY | O_APPEND | FLAGS) : fd;
}

void history_add(const char *root, const struct end_report *report)
{
	auto_arena struct arena arena = {};
	const char *path = arena_printf(&arena, "%s/" NEWER_FILE, root);
	char entry[ENTRY_BYTES] = {};
	struct rlimit file_size;

	if (strstr(root, "/" POOLS_FOLDER "/"))
		return;
	/* A write beyond `ulimit -f` would kill the caller. */
	if (getrlimit(RLIMIT_FSIZE, &file_size) < 0 || file_size.rlim_cur < MAX_FILE_BYTES)
		return;
	encode(&arena, report, entry);
	auto_close int fd = open_to_add(root, path);
	if (fd < 0 || write(fd, entry, sizeof(entry)) != sizeof(entry))
		return;
	off_t count = lseek(fd, 0, SEEK_CUR) / ENTRY_BYTES;
	if (count > 0 && count % ENTRIES_IN_FILE == 0 && is_open_on(fd, path))
		rename(path, arena_printf(&arena, "%s/" OLDER_FILE, root));
}

/* From the end, so that a file that was cut short spoils no later entry. */
static int read_entries(struct arena *arena, const char *path, end_reports *reports,
			struct error *err)
{
	auto_close int fd = open_at(AT_FDCWD, path, O_RDONLY | FLAGS);
	struct end_report report;
	struct stat file;

	if (fd == -ENOENT)
		return 0;
	int result = fd < 0 ? fd : or_errno(fstat(fd, &file));
	if (result < 0)
		return fail(err, result, "read %s", path);
	off_t size = MIN(file.st_size, MAX_FILE_BYTES);
	char *bytes = arena_alloc(arena, size + 1, 1);
	if (pread(fd, bytes, size, file.st_size - size) < 0)
		return fail(err, -errno, "read %s", path);
	for (off_t at = size - ENTRY_BYTES; at >= 0; at -= ENTRY_BYTES)
		if (decode(arena, bytes + at, &report))
			*array_push(arena, reports) = report;
	return 0;
}

int history_read(struct arena *arena, const char *root, end_reports *reports, struct error *err)
{
	*reports = (end_reports){};
	return read_entries(arena, arena_printf(arena, "%s/" NEWER_FILE, root), reports, err)
		       ?: read_entries(arena, arena_printf(arena, "%s/" OLDER_FILE, root), reports,
				       err);
}
