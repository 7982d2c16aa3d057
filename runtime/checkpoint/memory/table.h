/*
 * The regions of an image: its larger private anonymous mappings, which CRIU does not fill itself.
 * Each is made in CRIU before the restore starts, passes through its forks, and is moved to its
 * place. So it is plain anonymous memory, and every system call treats it as it did before the
 * dump.
 *
 * For copies, CRIU is a fork of a zygote that holds the regions, and shares them as forks do. For a
 * wake they are empty, and a pager fills them. A table in a memfd tells each of those what to do.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* In place of a region's offset in the image, with its index in the bits below. */
#define REGION_TAG (0x52c4ULL << 48)
#define REGION_INDEX_SHIFT 16
#define MAX_REGIONS 4096

struct region {
	/* As the process itself knows it. */
	uint32_t pid;
	/* The N of its pages-N.img, or in a live table the host's pid. */
	uint32_t source;
	uint64_t start, end;
	/* mmap()'s. */
	uint32_t flags;
	/* Set in CRIU: that it has been moved to its place, and where it was held. */
	bool is_taken;
	uint64_t held_at;
};

/* A run of a region's pages that have content. */
struct extent {
	uint32_t region;
	/* In a live table: whether no other process has these pages. */
	bool is_exclusive;
	uint64_t start, end;
	/* In the file of pages, or the live process. */
	uint64_t offset;
};

/* Sorted by process and address. The extents follow the regions. */
struct memory_table {
	/* Tells one dump from another. Never 0. */
	uint64_t generation;
	/* Whether the content is in the processes of a dump, and not in its image. */
	bool is_live;
	uint32_t region_count, extent_count;
	struct region regions[];
};

static inline struct extent *table_extents(const struct memory_table *table)
{
	return (struct extent *)(table->regions + table->region_count);
}

static inline size_t table_size(const struct memory_table *table)
{
	return sizeof(*table) + table->region_count * sizeof(struct region) +
	       table->extent_count * sizeof(struct extent);
}

/* Returns a userfaultfd that reports all that a pager has to follow, or a negative errno. */
int table_open_faults(void);

/* Shared, so that what CRIU sets is seen by runcage. NULL and errno on failure. */
struct memory_table *table_map(int fd);
void table_unmap(struct memory_table **table);
#define auto_table __attribute__((cleanup(table_unmap)))
