/* What a descriptor holds beyond its file and its offset. */
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "runtime/checkpoint/obstacles/obstacles.h"

/* CRIU fills in the holes of a deleted file that is smaller. */
#define SMALLEST_SPARSE_COPY (12 << 20)
/* It brings a deleted file back under two names. */
#define SPARE_INODES 4

static int check_inotify(struct subject *subject, const struct open_file *file, struct error *err)
{
	int unread = 0;

	if (!text_is(open_file_name(subject->arena, file), "anon_inode:inotify"))
		return 0;
	auto_close int copy = open_file_copy(file);
	if (copy < 0 || ioctl(copy, FIONREAD, &unread) < 0)
		return fail(err, -errno, "look at an inotify descriptor of process %d", file->pid);
	return unread ? would_lose(subject, err,
				   "%s has inotify events to read, which a restore drops",
				   process_describe(subject->arena, file->pid))
		      : 0;
}

/* A folder that was made anew has its entries in another order. */
static int check_listing(struct subject *subject, const struct open_file *file, struct error *err)
{
	auto_close int copy = open_file_copy(file);
	off_t position = lseek(copy, 0, SEEK_CUR);
	char entries[1024];

	if (position <= 0)
		return 0;
	auto_close int own = open_at(copy, ".", O_RDONLY | O_DIRECTORY | O_NOATIME);
	if (lseek(own, position, SEEK_SET) < 0 || getdents64(own, entries, sizeof(entries)) <= 0)
		return 0;
	return would_lose(
		subject, err, "%s is half-way through listing %s, and would lose its place",
		process_describe(subject->arena, file->pid), open_file_name(subject->arena, file));
}

static int check_room(struct subject *subject, const struct open_file *file, struct error *err)
{
	const struct statx *status = &file->status;
	auto_close int copy = open_file_copy(file);
	uint64_t allocated = status->stx_blocks * 512;
	struct statvfs room;

	if (status->stx_size < SMALLEST_SPARSE_COPY && status->stx_size > allocated)
		subject->filled_holes += status->stx_size - allocated;
	if (fstatvfs(copy, &room) < 0 || room.f_blocks == 0 ||
	    (subject->filled_holes <= room.f_bfree * room.f_frsize &&
	     (room.f_files == 0 || room.f_ffree >= SPARE_INODES)))
		return 0;
	return refuse(err, "there would be no room to bring back the deleted file %s",
		      open_file_name(subject->arena, file));
}

/* Whoever shares the volume would find the lock free, and count on that. */
static int check_lock(struct subject *subject, const struct open_file *file, struct error *err)
{
	auto_buffer struct buffer info = {};
	int result = process_file_read(file->pid,
				       arena_printf(subject->arena, "fdinfo/%d", file->fd), &info);

	if (result < 0)
		return fail(err, result, "look at a descriptor of process %d", file->pid);
	if (!strstr(buffer_text(&info), "\nlock:"))
		return 0;
	return refuse(err, "it holds a lock on %s, in a volume, which others could take meanwhile",
		      open_file_name(subject->arena, file));
}

static int check_descriptor(void *context, const struct open_file *file, struct error *err)
{
	struct subject *subject = context;
	const struct subject_mount *mount = subject_mount(subject, file->status.stx_mnt_id);
	mode_t mode = file->status.stx_mode;

	if (!mount)
		return S_ISSOCK(mode) || S_ISFIFO(mode) ? 0 : check_inotify(subject, file, err);
	if (S_ISCHR(mode))
		return obstacles_in_device(subject, file, err);
	if (mount->origin == ORIGIN_VOLUME && subject->dump->kept)
		return check_lock(subject, file, err);
	if (mount->origin == ORIGIN_TMPFS && file->status.stx_nlink == 0)
		return check_room(subject, file, err);
	/* The overlay of a sandbox's own root numbers a folder's entries anew for each open. */
	bool is_own_root = mount->origin == ORIGIN_ROOT && subject->dump->namespace_owner &&
			   !subject->dump->plan->filesystem.readonly;
	if ((mount->origin == ORIGIN_TMPFS || is_own_root) && S_ISDIR(mode))
		return check_listing(subject, file, err);
	return 0;
}

int obstacles_in_descriptors(struct subject *subject, struct error *err)
{
	return open_files_visit(subject->arena, &subject->processes, check_descriptor, subject,
				err);
}
