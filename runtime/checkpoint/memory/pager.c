/* The pager's process, its guard, and the mark by which others know how it has ended. */
#include "runtime/checkpoint/memory/pager.h"

#include <linux/userfaultfd.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/detach.h"
#include "base/file.h"
#include "base/process.h"
#include "base/title.h"
#include "runtime/checkpoint/memory/paging.h"
#include "runtime/linux/seccomp/filter.h"

/* In the container's folder. It is locked while pages are missing, and empty unless all came. */
#define MARK "paging"
#define WHOLE_WITHIN_MS 600000

static const struct permission for_pager[] = {
	{SYS_ioctl, 1, UINT32_MAX, (uint32_t)UFFDIO_COPY},
	{SYS_ioctl, 1, UINT32_MAX, (uint32_t)UFFDIO_ZEROPAGE},
	{SYS_ioctl, 1, UINT32_MAX, (uint32_t)UFFDIO_WAKE},
	{SYS_recvmsg},
	{SYS_write},
};

/* The image is removed as soon as the container runs, and lasts for as long as these mappings. */
static int map_pages(struct arena *arena, const struct memory_table *table, int image,
		     uint64_t *contents)
{
	for (uint32_t i = 0; i < table->region_count; i++) {
		uint32_t source = table->regions[i].source;
		struct stat status;

		if (i > 0 && source == table->regions[i - 1].source) {
			contents[i] = contents[i - 1];
			continue;
		}
		auto_close int pages =
			open_at(image, arena_printf(arena, "pages-%u.img", source), O_RDONLY);
		void *mapped =
			pages < 0 || fstat(pages, &status) < 0
				? MAP_FAILED
				: mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, pages, 0);
		if (mapped == MAP_FAILED)
			return or_errno(-1);
		contents[i] = (uintptr_t)mapped;
	}
	return 0;
}

static _Noreturn void be_pager(const struct memory_table *table, int image, int socket, int mark)
{
	struct arena arena = {};
	uint64_t *contents = arena_alloc(&arena, table->region_count, sizeof(*contents));

	title_set("runcage-pager");
	int result = map_pages(&arena, table, image, contents);
	close(image);
	result = result ?: confine(for_pager, COUNT_OF(for_pager), &(struct error){});
	result = result ?: paging_run(socket, table, contents);
	_exit((result ?: write_all(mark, "\n", 1)) < 0);
}

/*
 * The two have one table of descriptors. So when the pager dies, the userfaultfds stay open, and a
 * thread that touches a missing page waits until it is killed.
 */
static _Noreturn void be_guard(const struct memory_table *table, const struct cgroup *cgroup,
			       int image, int socket, int mark)
{
	sigset_t all;
	int pager;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	cgroup_move_outside(cgroup);
	process_raise_file_limit();
	if (detach_let_go((int[]){image, socket, mark}, 3) < 0)
		_exit(1);
	pid_t pid = process_clone(CLONE_FILES, -1, &pager);
	if (pid == 0)
		be_pager(table, image, socket, mark);
	if (pid < 0 || process_reap(pager) == 0)
		_exit(0);
	/* In case it has used up the descriptors. */
	close(STDIN_FILENO), close(STDOUT_FILENO), close(STDERR_FILENO), close(pager);
	cgroup_signal(cgroup, SIGKILL, &(struct error){});
	_exit(1);
}

int pager_start(const struct layout *layout, int image, int folder, const struct cgroup *cgroup,
		struct error *err)
{
	auto_close int mark = open_at(folder, MARK, O_WRONLY | O_CREAT | O_EXCL);
	auto_close int outside = cgroup_open_outside(cgroup);
	int ends[2];

	if (mark < 0 || flock(mark, LOCK_EX) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, mark < 0 ? mark : -errno, "start the pager");
	auto_close int ours = ends[0], theirs = ends[1];
	int result = detach_fork("runcage-guard", outside);
	if (result == 0)
		be_guard(layout->table, cgroup, image, theirs, mark);
	return result < 0 ? fail(err, result, "start the pager") : take_fd(&ours);
}

int pager_check(int folder, const struct cgroup *cgroup, bool waits, struct error *err)
{
	auto_close int mark = open_at(folder, MARK, O_RDONLY);

	if (mark < 0)
		return mark == -ENOENT ? 0 : fail(err, mark, "look for the pager");
	int result = lock_until(mark, LOCK_SH, clock_now_ms() + (waits ? WHOLE_WITHIN_MS : 0));
	if (result == -EWOULDBLOCK)
		return waits ? fail(err, -ETIMEDOUT, "wait for its memory to come back") : 0;
	if (result < 0)
		return fail(err, result, "look for the pager");

	bool is_whole = lseek(mark, 0, SEEK_END) > 0;
	if (!is_whole && cgroup_signal(cgroup, SIGKILL, err) < 0)
		return err->code;
	pager_forget(folder);
	if (is_whole)
		return 0;
	return fail_saying(err, -ESRCH,
			   "it was killed, since its pager ended before all its memory was back");
}

bool pager_forget(int folder)
{
	return unlinkat(folder, MARK, 0) == 0;
}
