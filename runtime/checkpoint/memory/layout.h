/* Chooses the regions (see table.h) of an image or of live processes, and makes their table. */
#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/memory/table.h"
#include "runtime/linux/cgroup/cgroup.h"

/* One with less content is cheaper to copy. */
#define MIN_REGION_BYTES (32 << 10)

struct layout {
	ARRAY(struct region) regions;
	ARRAY(struct extent) extents;
	/* The size of all extents. */
	uint64_t bytes;
	/* Once it is published: the table, and its memfd. */
	struct memory_table *table;
	int fd;
};

void layout_release(struct layout *layout);
#define auto_layout __attribute__((cleanup(layout_release)))

/* For an image with lent regions it has those, and no extents. */
int layout_of_image(struct arena *arena, int image, const struct manifest *manifest,
		    struct layout *layout, struct error *err);
/* The processes have to stand still. */
int layout_of_processes(struct arena *arena, const pid_list *processes, struct layout *layout,
			struct error *err);

int layout_publish(struct layout *layout, const struct manifest *manifest, bool is_live,
		   struct error *err);

/* Writes into `view` each mm-PID.img that has a region, changed so that CRIU asks for those. */
int layout_tag(struct arena *arena, const struct layout *layout, int image, int view,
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

/* Extents are added for the next region. Then that is added, or dropped along with them. */
void layout_add_extent(struct arena *arena, struct layout *layout, uint64_t start, uint64_t end,
		       uint64_t offset);
void layout_add_region(struct arena *arena, struct layout *layout, struct region region);
