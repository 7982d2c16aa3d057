/* Chooses the regions (see table.h) of an image or of live processes, and makes their table. */
#pragma once

#include "runtime/checkpoint/image_entries.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/memory/table.h"
#include "runtime/linux/cgroup/cgroup.h"

/* One with less content is cheaper to copy. */
#define MIN_REGION_BYTES (32 << 10)
/* A larger one is mostly a reservation, such as ASan's, and too slow to go through by pages. */
#define MAX_REGION_BYTES (64ULL << 30)

struct layout {
	ARRAY(struct region) regions;
	ARRAY(struct extent) extents;
	/* The size of all extents. */
	uint64_t bytes;
	/* From an image: how many regions it lacks, and the mm-PID.img that have CRIU ask for any.
	 */
	size_t lent_count;
	ARRAY(struct image_entries) marked;
	/* Once it is published: the table, and its memfd. */
	struct memory_table *table;
	int fd;
};

void layout_release(struct layout *layout);
#define auto_layout __attribute__((cleanup(layout_release)))

/* One that `shares` also has the variables of programs. */
int layout_of_image(struct arena *arena, int image, const struct manifest *manifest, bool shares,
		    struct layout *layout, struct error *err);
int layout_write_marks(const struct layout *layout, int view, struct error *err);

/* These two are for processes that stand still. The first has regions with no flags, and no
 * extents. */
int layout_of_processes(struct arena *arena, const pid_list *processes, struct layout *layout,
			struct error *err);
/* Has an image's layout take its content from the processes. */
int layout_make_live(struct arena *arena, const pid_list *processes, struct layout *layout,
		     struct error *err);

int layout_publish(struct layout *layout, const struct manifest *manifest, bool is_live,
		   struct error *err);

/* For both sources. */

/* Where one process has a mapping. */
struct span {
	uint64_t start, end;
};
typedef ARRAY(struct span) span_list;

/*
 * Whether two of the sorted spans are this one. CRIU then may restore a child's mapping from its
 * parent's, which is left to it.
 */
bool spans_have_twice(const span_list *spans, uint64_t start, uint64_t end);
void spans_sort(span_list *spans);

void layout_add_extent(struct arena *arena, struct layout *layout, uint32_t region,
		       struct extent extent);
