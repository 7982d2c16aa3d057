/* What the files of runcage-criu.so have in common. Failures are negative errnos. */
#pragma once

#include "runtime/checkpoint/memory/table.h"

/* For what stands in for a function of libc's. All else is hidden from CRIU. */
#define REPLACES_LIBC __attribute__((visibility("default")))

void owner_set(uid_t uid);

/* Returns only in a fork that has taken over a restore, and its table. */
struct memory_table *zygote_serve(int listener, int original, char **argv);

struct source {
	bool is_live;
	/* A region's `source`, and that file of pages or that process's memory. */
	uint32_t number;
	int pages;
};

/* Where `held` is old, only the pages that differ are written, and so stop being shared. */
int content_load(const struct source *source, const struct extent *extent, char *held, bool is_old);
/* Makes a huge page of each stretch that starts there and is almost full. */
void content_make_huge(char *start, size_t size);

/* New memory for regions, or MAP_FAILED. */
char *windows_map(size_t size, uint32_t flags);
/* Has this process's memory hold the table's regions. `image` is the folder of their pages. */
int windows_load(struct memory_table *table, int image);
/* Tells each region where it is held. */
int windows_find(struct memory_table *table);
/* Whether a fork gets them. */
void windows_pass_on(bool passes);

/* From now on, CRIU restores the table's regions from where they are held, or dumps none. */
void regions_use(struct memory_table *used);
/* Holds them empty, and sends the pager a userfaultfd for them. */
int regions_register(struct memory_table *lazy, int pager);
