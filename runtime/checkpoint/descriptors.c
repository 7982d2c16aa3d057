/* Takes the handed descriptors out of a dump, and puts others in their place at a restore. */
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/checkpoint/supply.h"

static bool is_file(const struct open_file *file, const struct file_identity *identity)
{
	return identity->mount == file->status.stx_mnt_id &&
	       identity->inode == file->status.stx_ino;
}

static unsigned long long device_of(const struct statx *status)
{
	return makedev(status->stx_dev_major, status->stx_dev_minor);
}

static unsigned long long number_of(const struct statx *status)
{
	return makedev(status->stx_rdev_major, status->stx_rdev_minor);
}

struct sorting {
	struct subject *subject;
	struct stat console;
	bool has_console;
	/* Whether some /dev/tty is the console, and whether some is another terminal. */
	bool has_alias[2];
};

/* A shell keeps /dev/tty open, which CRIU takes for one terminal, whichever it leads to. */
static bool is_alias_of_console(struct sorting *sorting, const struct open_file *file)
{
	unsigned number = 0;

	if (!S_ISCHR(file->status.stx_mode) || number_of(&file->status) != makedev(TTYAUX_MAJOR, 0))
		return false;
	auto_close int copy = open_file_copy(file);
	bool is_console = ioctl(copy, TIOCGDEV, &number) == 0 && number == sorting->console.st_rdev;
	sorting->has_alias[is_console] = true;
	return is_console;
}

/* CRIU cannot tell apart two streams that are one file; it then becomes the standard output. */
static int inherited_number(const struct sorting *sorting, const struct open_file *file)
{
	const inherited_list *inherited = sorting->subject->dump->inherited;
	int found = -1;

	if (S_ISCHR(sorting->console.st_mode) && S_ISCHR(file->status.stx_mode) &&
	    sorting->console.st_dev == device_of(&file->status) &&
	    sorting->console.st_rdev == number_of(&file->status))
		return STDOUT_FILENO;
	for (size_t number = 0; number < inherited->count; number++)
		if (is_file(file, &inherited->items[number]) &&
		    (found < 0 || number == STDOUT_FILENO))
			found = (int)number;
	return found;
}

static struct outside_file describe(struct arena *arena, const struct open_file *file)
{
	const struct statx *status = &file->status;
	const char *target = open_file_name(arena, file);

	if (S_ISSOCK(status->stx_mode) || text_after(target, "pipe:["))
		return (struct outside_file){
			S_ISSOCK(status->stx_mode) ? OUTSIDE_SOCKET : OUTSIDE_PIPE, .key = target};
	if (S_ISCHR(status->stx_mode) && status->stx_rdev_major != MEM_MAJOR)
		return (struct outside_file){OUTSIDE_TERMINAL,
					     .key = arena_printf(arena, "tty[%llx:%llx]",
								 number_of(status),
								 device_of(status))};
	return (struct outside_file){
		S_ISCHR(status->stx_mode) ? OUTSIDE_SINK : OUTSIDE_FILE,
		.key = arena_printf(arena, "file[%llx:%llx]", status->stx_mnt_id, status->stx_ino),
		.path = target};
}

static int sort_file(void *context, const struct open_file *file, struct error *err)
{
	struct sorting *sorting = context;
	struct subject *subject = sorting->subject;
	struct arena *arena = subject->arena;
	struct surroundings *kept = subject->dump->kept;
	bool is_alias = sorting->has_console && is_alias_of_console(sorting, file);
	int number = is_alias ? STDOUT_FILENO : inherited_number(sorting, file);

	if (sorting->has_alias[false] && sorting->has_alias[true])
		return refuse(
			err,
			"CRIU cannot dump /dev/tty open both on the console and on another terminal");
	if (number < 0)
		return 0;
	struct outside_file outside = describe(arena, file);
	for_each(known, subject->manifest->descriptors)
		if (text_is(known->key, outside.key))
			return 0;
	outside.owner = sorting->console.st_uid;
	outside.number = number;
	*array_push(arena, &subject->manifest->descriptors) = outside;
	if (outside.kind != OUTSIDE_PIPE)
		*array_push(arena, &subject->request->externals) =
			outside.kind == OUTSIDE_SOCKET
				? arena_printf(arena, "unix[%llu]", file->status.stx_ino)
				: outside.key;
	if (!kept || *surroundings_slot(arena, kept, number) >= 0)
		return 0;
	int copy = open_file_copy(file);
	*surroundings_slot(arena, kept, number) = copy;
	return copy < 0 ? fail(err, copy, "keep the container's descriptor %d", number) : 0;
}

int descriptors_leave_out(struct subject *subject, int console, struct error *err)
{
	struct sorting sorting = {subject, .has_console = console >= 0};

	if (console >= 0 && fstat(console, &sorting.console) < 0)
		return fail(err, -errno, "look at the container's terminal");
	return open_files_visit(subject->arena, &subject->processes, sort_file, &sorting, err);
}

static int replacement_for(const struct outside_file *file, const struct surroundings *surroundings)
{
	if (file->number >= surroundings->inherited.count)
		return -1;
	int fd = surroundings->inherited.items[file->number];
	struct stat status;
	/* A sink may have stood for input and output at once, so only another sink replaces it. */
	if (file->kind == OUTSIDE_SINK && (fstat(fd, &status) < 0 || !S_ISCHR(status.st_mode)))
		return -1;
	return fd;
}

int descriptors_supply(const struct restoring *restoring, struct error *err)
{
	struct request *request = restoring->request;
	int null = request_own(request, open_at(AT_FDCWD, "/dev/null", O_RDWR));

	for_each(file, restoring->manifest->descriptors) {
		int given = replacement_for(file, restoring->restore->surroundings),
		    fd = given >= 0 ? given : null;
		if (file->kind == OUTSIDE_TERMINAL && !isatty(fd))
			return refuse(err,
				      "descriptor %u was a terminal at the dump, and has to be one",
				      file->number);
		int result = request_inherit(request, file->key, fd, err);
		/*
		 * Under its key, CRIU would open the file anew, seek to the old offset and refill a
		 * FIFO. Under what it takes for the path, the key less a letter, it does neither.
		 */
		if (result == 0 && file->kind == OUTSIDE_FILE && file->key[0])
			result = request_inherit(request, file->key + 1, fd, err);
		if (result < 0)
			return result;
	}
	return 0;
}

static int make_append(void *context, const struct open_file *file, struct error *err)
{
	const inherited_list *files = context;

	(void)err;
	for_each(identity, *files) {
		auto_close int copy = is_file(file, identity) ? open_file_copy(file) : -1;
		if (copy >= 0)
			fcntl(copy, F_SETFL, fcntl(copy, F_GETFL) | O_APPEND);
	}
	return 0;
}

void descriptors_settle(const struct restoring *restoring, const pid_list *processes)
{
	inherited_list files = {};
	struct stat status;

	for_each(file, restoring->manifest->descriptors) {
		int fd = replacement_for(file, restoring->restore->surroundings);
		if (file->kind == OUTSIDE_PIPE && fstat(fd, &status) == 0 &&
		    S_ISREG(status.st_mode))
			inherited_add(restoring->arena, &files, fd);
	}
	if (files.count > 0)
		open_files_visit(restoring->arena, processes, make_append, &files,
				 &(struct error){});
}
