#include "sandbox/storage/ext4.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/guard.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/linux/mount/calls.h"
#include "sandbox/storage/copy.h"

#define BLOCK 4096
#define MIB ((uint64_t)1 << 20)
/* Trees such as node_modules have small files. */
#define BYTES_PER_FILE 8192
#define MIN_FILES 4096
#define MAX_FILES (1ULL << 28)
#define FORMAT_WITHIN_MS 60000
/* The kernel lets go of the file a moment after the last unmount. */
#define UNLOCKED_WITHIN_MS 3000
/* Another process may take a free loop device first. */
#define LOOP_TRIES 1000

static int format(struct arena *arena, const char *file, uint64_t files, uint64_t journal,
		  struct error *err)
{
	/* Few copies of the superblock and no zeroes written, so that an empty one takes no room.
	 */
	const char *options =
		arena_printf(arena,
			     "mke2fs -q -F -m 0 -b %d -I 256 -N %" PRIu64 " -t ext4 -T default "
			     "-E num_backup_sb=0,lazy_itable_init=1,lazy_journal_init=1,nodiscard "
			     "-O ^resize_inode,sparse_super2%s",
			     BLOCK, files,
			     journal ? arena_printf(arena, " -J size=%" PRIu64, journal / MIB)
				     : ",^has_journal");
	struct program mke2fs = {program_find(arena, "mke2fs"), .args = split_words(arena, options),
				 .deadline = clock_now_ms() + FORMAT_WITHIN_MS};

	if (!mke2fs.path)
		return fail_saying(err, -ENOENT,
				   "a disk needs the program mke2fs; install e2fsprogs");
	*array_push(arena, &mke2fs.args) = file;
	return program_run(&mke2fs, err);
}

/* Leaves the holes out. */
static int copy_data(int from, int to)
{
	for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
		off_t end = lseek(from, at, SEEK_HOLE);
		if (end < 0 || lseek(to, at, SEEK_SET) < 0 ||
		    sendfile(to, from, &at, end - at) <= 0)
			return or_errno(-1);
	}
	return errno == ENXIO ? 0 : or_errno(-1);
}

int ext4_make(struct arena *arena, const char *file, uint64_t size, bool lasts, struct error *err)
{
	uint64_t journal = lasts ? MIN(MAX(size / 64 / MIB, 4), 64) * MIB : 0;
	/* The tables of files take a thirtieth, and the kernel holds back a fiftieth. */
	off_t whole = (off_t)roundup(size + size / 12 + journal + 6 * MIB, MIB);
	/* In memory, since mke2fs waits for the disk several times. */
	auto_close int draft = or_errno(memfd_create("runcage-disk", MFD_CLOEXEC));
	auto_close int fd = open_at(AT_FDCWD, file, O_WRONLY | O_CREAT | O_EXCL);
	int result = fd < 0 ? fd : draft < 0 ? draft : 0;

	result = result ?: or_errno(ftruncate(fd, whole)) ?: or_errno(ftruncate(draft, whole));
	if (result == 0 &&
	    format(arena, arena_printf(arena, "/proc/%d/fd/%d", getpid(), draft),
		   MIN(size / BYTES_PER_FILE + MIN_FILES, MAX_FILES), journal, err) < 0)
		return err->code;
	result = result ?: copy_data(draft, fd);
	if (result == 0 && lasts)
		result = or_errno(fsync(fd));
	return result < 0 ? fail(err, result, "make %s", file) : 0;
}

/* Two mounts of one file, as from two mount namespaces, would ruin it. */
static int open_locked(const char *file, int flags, int lock, struct error *err)
{
	auto_close int fd = open_at(AT_FDCWD, file, flags | O_NOFOLLOW);

	if (fd < 0)
		return fail(err, fd, "open %s", file);
	int result = lock_until(fd, lock, clock_now_ms() + UNLOCKED_WITHIN_MS);
	if (result == -EWOULDBLOCK)
		return fail_saying(err, -EBUSY, "%s is mounted elsewhere", file);
	return result < 0 ? fail(err, result, "lock %s", file) : take_fd(&fd);
}

bool ext4_is_mounted(const char *file)
{
	auto_close int fd = open_at(AT_FDCWD, file, O_RDONLY | O_NOFOLLOW);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

/* The device goes by itself once it is neither open nor mounted. */
static int open_loop_device(struct arena *arena, int file, bool lasts, const char **path,
			    struct error *err)
{
	/*
	 * Without direct I/O, the host caches each block a second time. But then a short life, with
	 * nothing to sync, never has to wait for the host's disk.
	 */
	const struct loop_config config = {
		file, BLOCK, {.lo_flags = LO_FLAGS_AUTOCLEAR | (lasts ? LO_FLAGS_DIRECT_IO : 0)}};
	auto_close int control = open_at(AT_FDCWD, "/dev/loop-control", O_RDWR);
	int result = control < 0 ? control : -EBUSY;

	for (int tries = 0; result == -EBUSY && tries < LOOP_TRIES; tries++) {
		int number = or_errno(ioctl(control, LOOP_CTL_GET_FREE));
		*path = arena_printf(arena, "/dev/loop%d", number);
		auto_close int device = number < 0 ? number : open_at(AT_FDCWD, *path, O_RDWR);
		result = device < 0 ? device : or_errno(ioctl(device, LOOP_CONFIGURE, &config));
		if (result == 0)
			return take_fd(&device);
		/* It is being taken down. */
		if (result == -ENXIO)
			result = -EBUSY;
	}
	return fail(err, result, "a disk needs a loop device, from /dev/loop-control");
}

int ext4_mount(struct arena *arena, const char *file, bool lasts, struct error *err)
{
	struct file_system ext4 = {"ext4", .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
	auto_close int fd = open_locked(file, O_RDWR, LOCK_EX, err);
	auto_close int device = fd < 0 ? fd : open_loop_device(arena, fd, lasts, &ext4.source, err);

	/* With `discard`, the host gets back the room of what is deleted. */
	ext4.parameters = split_words(arena, lasts ? "discard" : "nobarrier");
	*array_push(arena, &ext4.parameters) = "noinit_itable";
	*array_push(arena, &ext4.parameters) = "no_prefetch_block_bitmaps";
	*array_push(arena, &ext4.parameters) = "errors=remount-ro";
	if (device < 0)
		return device;
	int tree = mount_new(&ext4, err);
	return tree < 0 ? fail_within(err, "mount %s", file) : tree;
}

static void thaw(void *top)
{
	ioctl(*(const int *)top, FITHAW, 0);
}

int ext4_copy(struct arena *arena, const char *file, const char *mounted, const char *to,
	      struct error *err)
{
	if (!mounted) {
		auto_close int lock = open_locked(file, O_RDONLY, LOCK_SH, err);
		return lock < 0 ? lock : copy_whole(arena, file, to, err);
	}
	auto_close int top = open_at(AT_FDCWD, mounted, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	if (top < 0)
		return fail(err, top, "open %s", mounted);
	auto_dismiss int guard = guard_start(thaw, &top, &(struct fd_list){{top}, 1}, err);
	if (guard < 0)
		return guard;
	/* That writes everything out, and keeps the kernel from writing during the copy. */
	if (ioctl(top, FIFREEZE, 0) < 0)
		return fail(err, -errno, "write its files to disk");
	int result = copy_whole(arena, file, to, err);
	thaw(&top);
	return result;
}
