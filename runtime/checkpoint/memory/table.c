#include "runtime/checkpoint/memory/table.h"

#include <sys/mman.h>
#include <sys/stat.h>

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
