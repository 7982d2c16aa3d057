/* Finds the regions in CRIU's files, and marks them there. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "runtime/checkpoint/image_entries.h"
#include "runtime/checkpoint/memory/layout.h"

/* CRIU's bits: a mapping's status, and the flag of pages that are in the file. */
#define IS_REGULAR (1 << 0)
#define IS_HEAP (1 << 5)
#define IS_PRIVATE_ANONYMOUS (1 << 9)
#define IS_PRESENT (1 << 2)

struct process {
	uint32_t pid;
	const Criu__Memory *memory;
};

/* A zombie has none. */
static int read_memory(struct arena *arena, int image, uint32_t pid, struct image_entries *file,
		       struct error *err)
{
	return image_entries_read(arena, image, arena_printf(arena, "mm-%u.img", pid),
				  &criu__memory__descriptor, file, err);
}

/* A fork has to find nothing where it is advised so, which a pager would not know. */
static bool can_be_region(const Criu__Mapping *mapping, const span_list *spans)
{
	return (mapping->status & ~IS_HEAP) == (IS_REGULAR | IS_PRIVATE_ANONYMOUS) &&
	       (mapping->flags & ~MAP_NORESERVE) == (MAP_PRIVATE | MAP_ANONYMOUS) &&
	       !(mapping->advice & 1 << MADV_WIPEONFORK) &&
	       !spans_have_twice(spans, mapping->start, mapping->end);
}

static bool is_lent(const struct manifest *manifest, const struct region *region)
{
	for_each(lent, manifest->lent_regions)
		if (lent->pid == region->pid && lent->start == region->start &&
		    lent->end == region->end)
			return true;
	return false;
}

/* Goes through a process's pages along with its mappings. Both are sorted. */
struct page_walk {
	const struct image_entries *file;
	size_t next;
	uint64_t offset;
};

static void add_extents(struct arena *arena, struct layout *layout, struct page_walk *walk,
			const Criu__Mapping *mapping)
{
	for (; walk->next < walk->file->messages.count; walk->next++) {
		const Criu__Pages *pages = walk->file->messages.items[walk->next];
		uint64_t size =
			(pages->has_count ? pages->count : pages->old_count) * getpagesize();
		uint64_t start = MAX(pages->start, mapping->start);
		uint64_t end = MIN(pages->start + size, mapping->end);

		if (!(pages->flags & IS_PRESENT))
			continue;
		if (start < end)
			layout_add_extent(arena, layout, start, end,
					  walk->offset + start - pages->start);
		if (pages->start + size > mapping->end)
			return;
		walk->offset += size;
	}
}

static int add_process(struct arena *arena, int image, const struct manifest *manifest,
		       const struct process *process, const span_list *spans, struct layout *layout,
		       struct error *err)
{
	struct image_entries pages;
	struct page_walk walk = {&pages, 1};

	if (image_entries_read(arena, image, arena_printf(arena, "pagemap-%u.img", process->pid),
			       &criu__pages__descriptor, &pages, err) < 0)
		return err->code;
	if (pages.messages.count == 0)
		return 0;
	const Criu__Pages *head = pages.messages.items[0];
	for (size_t i = 0; i < process->memory->n_mappings; i++) {
		const Criu__Mapping *mapping = process->memory->mappings[i];
		const struct region region = {process->pid, head->start, mapping->start,
					      mapping->end, mapping->flags};

		if (!can_be_region(mapping, spans))
			continue;
		if (manifest->lent_regions.count == 0) {
			add_extents(arena, layout, &walk, mapping);
			layout_add_region(arena, layout, region);
		} else if (is_lent(manifest, &region)) {
			*array_push(arena, &layout->regions) = region;
		}
	}
	return 0;
}

int layout_of_image(struct arena *arena, int image, const struct manifest *manifest,
		    struct layout *layout, struct error *err)
{
	ARRAY(struct process) processes = {};
	struct image_entries tree, file;
	span_list spans = {};

	if (image_entries_read(arena, image, "pstree.img", &criu__process__descriptor, &tree, err) <
	    0)
		return err->code;
	for_each(message, tree.messages) {
		uint32_t pid = ((const Criu__Process *)*message)->pid;
		if (read_memory(arena, image, pid, &file, err) < 0)
			return err->code;
		if (file.messages.count == 0)
			continue;
		const Criu__Memory *memory = file.messages.items[0];
		*array_push(arena, &processes) = (struct process){pid, memory};
		for (size_t i = 0; i < memory->n_mappings; i++)
			*array_push(arena, &spans) =
				(struct span){memory->mappings[i]->start, memory->mappings[i]->end};
	}
	spans_sort(&spans);
	for_each(process, processes)
		if (add_process(arena, image, manifest, process, &spans, layout, err) < 0)
			return err->code;
	if (layout->regions.count < manifest->lent_regions.count)
		return fail_saying(err, -EBADMSG, "the image lacks memory that it cannot share");
	return 0;
}

/*
 * CRIU makes most mappings in code that nothing can stand in for. It uses libc for a stack that
 * touches the mapping before it, so a region is made to look like one, behind an empty mapping.
 * `region` is the process's first, and the one after its last is returned.
 */
static const struct region *tag_process(struct arena *arena, const struct layout *layout,
					const struct region *region, Criu__Memory *memory)
{
	const struct region *last = layout->regions.items + layout->regions.count;
	ARRAY(Criu__Mapping *) mappings = {};
	uint32_t pid = region->pid;

	for (size_t i = 0; i < memory->n_mappings; i++) {
		Criu__Mapping *mapping = memory->mappings[i];

		if (region < last && region->pid == pid && region->start == mapping->start) {
			Criu__Mapping *empty = arena_new(arena, Criu__Mapping);
			criu__mapping__init(empty);
			empty->start = empty->end = mapping->start;
			*array_push(arena, &mappings) = empty;
			mapping->flags |= MAP_GROWSDOWN;
			mapping->offset = REGION_TAG | (uint64_t)(region++ - layout->regions.items)
							       << REGION_INDEX_SHIFT;
		}
		*array_push(arena, &mappings) = mapping;
	}
	memory->mappings = mappings.items;
	memory->n_mappings = mappings.count;
	return region;
}

int layout_tag(struct arena *arena, const struct layout *layout, int image, int view,
	       struct error *err)
{
	for (size_t i = 0; i < layout->regions.count;) {
		const struct region *first = &layout->regions.items[i], *next = first;
		struct image_entries file;

		if (read_memory(arena, image, first->pid, &file, err) < 0)
			return err->code;
		if (file.messages.count > 0)
			next = tag_process(arena, layout, first, file.messages.items[0]);
		if (next == first)
			return fail(err, -EBADMSG, "find the regions in the image's %s", file.name);
		if (image_entries_write(view, &file, err) < 0)
			return err->code;
		/* The root of a user namespace reads it. */
		if (fchmodat(view, file.name, 0644, 0) < 0)
			return fail(err, -errno, "show the image's %s", file.name);
		i += next - first;
	}
	return 0;
}
