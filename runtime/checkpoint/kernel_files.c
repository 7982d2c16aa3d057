#include "runtime/checkpoint/kernel_files.h"

#include <elf.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/open_files.h"

#define MAX_PROGRAMS 4096

struct noting {
	struct arena *arena;
	int root;
	string_map *programs;
};

static const char *const kind_names[] = {
	[OUTSIDE_PIPE] = "a pipe",	   [OUTSIDE_SOCKET] = "a socket", [OUTSIDE_FILE] = "a file",
	[OUTSIDE_TERMINAL] = "a terminal", [OUTSIDE_SINK] = "a device",
};

static enum outside_file_kind kind_of_stream(const struct kernel_files *files, uint32_t number)
{
	struct stat about = {};

	stat(arena_printf(files->arena, "/proc/%d/fd/%u", files->init, number), &about);
	return S_ISFIFO(about.st_mode)	 ? OUTSIDE_PIPE
	       : S_ISSOCK(about.st_mode) ? OUTSIDE_SOCKET
	       : S_ISREG(about.st_mode)	 ? OUTSIDE_FILE
					 : OUTSIDE_SINK;
}

static int open_root(const struct kernel_files *files, struct error *err)
{
	int root = process_open_root(files->init, files->root);

	return root < 0 ? fail(err, root, "open the container's root") : root;
}

/* What a copy of the file has too. */
static const char *stamp_of(struct arena *arena, const struct stat *about)
{
	return arena_printf(arena, "%jd@%jd", (intmax_t)about->st_size,
			    (intmax_t)about->st_mtim.tv_sec);
}

static bool is_program(struct arena *arena, int found)
{
	auto_close int file = open_at(AT_FDCWD, arena_printf(arena, "/proc/self/fd/%d", found),
				      O_RDONLY | O_NONBLOCK);
	char magic[SELFMAG];

	return read(file, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A file server holds what its guest only knows of without the right to read it. */
static bool is_open_for_reading(const struct open_file *file)
{
	struct stat link;

	return S_ISREG(file->status.stx_mode) &&
	       fstatat(file->folder, file->name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
	       link.st_mode & S_IRUSR;
}

/* Whoever serves the guest's files may see its root anywhere, so each tail of the name is tried. */
static int note_program(void *context, const struct open_file *file, struct error *err)
{
	const struct noting *noting = context;
	const struct statx *status = &file->status;
	auto_arena struct arena passing = {};
	const char *name = is_open_for_reading(file) ? open_file_name(&passing, file) : "";
	struct stat about;

	for (name = text_is_utf8(name) ? strchr(name, '/') : NULL; name;
	     name = strchr(name + 1, '/')) {
		auto_close int found = open_in_root(noting->root, name, O_PATH);
		if (found < 0 || fstat(found, &about) < 0 || about.st_ino != status->stx_ino ||
		    about.st_dev != makedev(status->stx_dev_major, status->stx_dev_minor))
			continue;
		if (!S_ISREG(about.st_mode) || !is_program(&passing, found) ||
		    string_map_get(noting->programs, name))
			break;
		if (noting->programs->count == MAX_PROGRAMS)
			return refuse(err, "it has more than %d programs and libraries in use",
				      MAX_PROGRAMS);
		*array_push(noting->arena, noting->programs) = (struct string_pair){
			arena_string(noting->arena, name), stamp_of(noting->arena, &about)};
		break;
	}
	return 0;
}

int kernel_files_note(const struct kernel_files *files, struct manifest *manifest,
		      struct error *err)
{
	auto_close int root = open_root(files, err);
	struct noting noting = {files->arena, root, &manifest->programs};
	pid_list processes = {};

	for (uint32_t number = 0; files->with_streams && number <= STDERR_FILENO; number++)
		*array_push(files->arena, &manifest->descriptors) =
			(struct outside_file){kind_of_stream(files, number), number, ""};
	if (root < 0 || cgroup_processes(files->arena, files->cgroup, &processes, err) < 0)
		return err->code;
	return open_files_visit(files->arena, &processes, note_program, &noting, err);
}

int kernel_files_check(const struct kernel_files *files, const struct manifest *manifest,
		       struct error *err)
{
	auto_close int root = open_root(files, err);
	struct stat about;

	if (root < 0)
		return root;
	for_each(stream, manifest->descriptors)
		if (kind_of_stream(files, stream->number) != stream->kind)
			return refuse(err,
				      "its descriptor %u has to be %s, as it was when it was saved",
				      stream->number, kind_names[stream->kind]);
	for_each(program, manifest->programs) {
		auto_close int found = open_in_root(root, program->key, O_PATH);
		if (found < 0 && found != -ENOENT)
			return fail(err, found, "open its %s", program->key);
		if (found < 0 || fstat(found, &about) < 0 ||
		    !text_is(stamp_of(files->arena, &about), program->value))
			return fail_saying(err, RESTORE_HOPELESS,
					   "%s, which it had loaded, has changed", program->key);
	}
	return 0;
}
