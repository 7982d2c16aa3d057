/* Stands in for the calls through which CRIU maps, fills and dumps a region. */
#include <libgen.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/socket.h"
#include "runtime/checkpoint/preload/parts.h"

/* The start of Linux 6.7's `struct pm_scan_arg`, and its ioctl. */
struct page_scan {
	uint64_t size, flags, start, end, walked_to;
};
#define SCAN_PAGES _IOC(_IOC_READ | _IOC_WRITE, 'f', 16, 96)

static struct memory_table *table;
/* What this process or an ancestor has moved, and which process that was. */
static struct {
	char *start, *end;
} placed[MAX_REGIONS];
static size_t placed_count;
static pid_t placer;

/* CRIU makes its helpers with fork(), and what it restores with clone3(). */
static void before_fork(void)
{
	if (!placer)
		windows_pass_on(false);
}

static void after_fork(void)
{
	if (!placer)
		windows_pass_on(true);
}

/* The windows are gone, and other memory may take their addresses. */
static void in_helper(void)
{
	placer = placer ?: -1;
}

void regions_use(struct memory_table *used)
{
	table = used;
	pthread_atfork(before_fork, after_fork, in_helper);
}

int regions_register(struct memory_table *lazy, int pager)
{
	auto_close int faults = table_open_faults();

	if (faults < 0)
		return faults;
	for (uint32_t i = 0; i < lazy->region_count; i++) {
		struct region *region = &lazy->regions[i];
		size_t size = region->end - region->start;
		char *held = windows_map(size, region->flags);
		struct uffdio_register range = {{(uintptr_t)held, size},
						UFFDIO_REGISTER_MODE_MISSING};

		if (held == MAP_FAILED || ioctl(faults, UFFDIO_REGISTER, &range) < 0)
			return or_errno(-1);
		region->held_at = (uintptr_t)held;
	}
	return send_with_fds(pager, "", 1, &faults, 1);
}

static void *place(struct region *region, char *address, size_t size, int protection)
{
	if (placer < 0 || size != region->end - region->start || region->is_taken) {
		errno = EINVAL;
		return MAP_FAILED;
	}
	if (mremap((void *)region->held_at, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, address) ==
		    MAP_FAILED ||
	    mprotect(address, size, protection) < 0)
		return MAP_FAILED;
	if (placer != getpid())
		placed_count = 0;
	placer = getpid();
	placed[placed_count].start = address;
	placed[placed_count++].end = address + size;
	region->is_taken = true;
	return address;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
REPLACES_LIBC void *mmap64(void *address, size_t size, int protection, int flags, int fd,
			   off64_t offset)
{
	uint64_t index = ((uint64_t)offset ^ REGION_TAG) >> REGION_INDEX_SHIFT;

	if (table && index < table->region_count && flags & MAP_ANONYMOUS && flags & MAP_FIXED)
		return place(&table->regions[index], address, size, protection);
	return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

/* What would go into a region counts as read. CRIU asks again for the rest of a short read. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
REPLACES_LIBC ssize_t preadv64(int fd, const struct iovec *parts, int count, off64_t offset)
{
	if (placed_count == 0 || placer != getpid() || count == 0)
		return syscall(SYS_preadv, fd, parts, count, offset, 0L);
	char *start = parts->iov_base, *end = start + parts->iov_len;

	for (size_t i = 0; i < placed_count; i++) {
		if (placed[i].start <= start && start < placed[i].end)
			return MIN(end, placed[i].end) - start;
		if (placed[i].start > start)
			end = MIN(end, placed[i].start);
	}
	return pread(fd, start, end - start, offset);
}

/* The descriptor leads to .../PID/pagemap. */
static uint32_t scanned_pid(int fd)
{
	char link[32], path[64] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		return 0;
	return strtoul(basename(dirname(path)), NULL, 10);
}

/* A dump finds no page in a live region. Without this ioctl it saves them all, in vain. */
static bool leaves_out(int fd, const struct page_scan *scan)
{
	for (uint32_t i = 0; i < table->region_count; i++) {
		struct region *region = &table->regions[i];
		if (region->start <= scan->start && scan->end <= region->end &&
		    region->source == scanned_pid(fd))
			return true;
	}
	return false;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
REPLACES_LIBC int ioctl(int fd, unsigned long request, ...)
{
	va_list list;

	va_start(list, request);
	void *argument = va_arg(list, void *);
	va_end(list);
	struct page_scan *scan = argument;
	if (!table || !table->is_live || request != SCAN_PAGES || !leaves_out(fd, scan))
		return (int)syscall(SYS_ioctl, fd, request, argument);
	scan->walked_to = scan->end;
	return 0;
}
