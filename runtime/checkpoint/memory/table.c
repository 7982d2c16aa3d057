#include "runtime/checkpoint/memory/table.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"

#define FOLLOWED_EVENTS                                                                   \
	(UFFD_FEATURE_EVENT_FORK | UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_EVENT_REMOVE | \
	 UFFD_FEATURE_EVENT_UNMAP)

int table_open_faults(void)
{
	struct uffdio_api api = {UFFD_API, FOLLOWED_EVENTS};
	auto_close int faults = or_errno(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK));

	return faults < 0 ? faults : or_errno(ioctl(faults, UFFDIO_API, &api)) ?: take_fd(&faults);
}

struct memory_table *table_map(int fd)
{
	struct stat status;
	void *table = fstat(fd, &status) < 0 ? MAP_FAILED
					     : mmap(NULL, status.st_size, PROT_READ | PROT_WRITE,
						    MAP_SHARED, fd, 0);

	return table == MAP_FAILED ? NULL : table;
}

void table_unmap(struct memory_table **table)
{
	if (*table)
		munmap(*table, table_size(*table));
	*table = NULL;
}
