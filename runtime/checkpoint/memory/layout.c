#include "runtime/checkpoint/memory/layout.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"

static int compare_spans(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct span));
}

void spans_sort(span_list *spans)
{
	if (spans->count > 0)
		qsort(spans->items, spans->count, sizeof(struct span), compare_spans);
}

bool spans_have_twice(const span_list *spans, uint64_t start, uint64_t end)
{
	const struct span *first = spans->items, *last = first + spans->count - 1;
	const struct span *found = bsearch(&(struct span){start, end}, first, spans->count,
					   sizeof(*first), compare_spans);

	return found && ((found > first && compare_spans(found - 1, found) == 0) ||
			 (found < last && compare_spans(found + 1, found) == 0));
}

void layout_add_extent(struct arena *arena, struct layout *layout, uint32_t region,
		       struct extent extent)
{
	size_t count = layout->extents.count;
	struct extent *last = count > 0 ? &layout->extents.items[count - 1] : NULL;

	extent.region = region;
	layout->bytes += extent.end - extent.start;
	if (last && last->region == region && last->end == extent.start &&
	    last->is_exclusive == extent.is_exclusive &&
	    last->offset + (last->end - last->start) == extent.offset)
		last->end = extent.end;
	else
		*array_push(arena, &layout->extents) = extent;
}

int layout_publish(struct layout *layout, const struct manifest *manifest, bool is_live,
		   struct error *err)
{
	const char *created = manifest->created ?: "";
	const struct memory_table head = {text_hash(created, strlen(created)) | 1, is_live,
					  layout->regions.count, layout->extents.count};
	auto_close int fd = or_errno(memfd_create("runcage-regions", MFD_CLOEXEC));

	if (fd < 0 || write_all(fd, &head, sizeof(head)) < 0 ||
	    write_all(fd, layout->regions.items, head.region_count * sizeof(struct region)) < 0 ||
	    write_all(fd, layout->extents.items, head.extent_count * sizeof(struct extent)) < 0 ||
	    !(layout->table = table_map(fd)))
		return fail(err, -errno, "make a table of the regions");
	layout->fd = take_fd(&fd);
	return 0;
}

void layout_release(struct layout *layout)
{
	if (layout->table)
		close(layout->fd);
	table_unmap(&layout->table);
	*layout = (struct layout){};
}
