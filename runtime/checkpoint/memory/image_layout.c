/* Finds the regions in CRIU's files, and marks them there. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "runtime/checkpoint/memory/layout.h"

/* CRIU's bits: a mapping's status, and the flag of pages that are in the file. */
#define IS_REGULAR (1 << 0)
#define IS_HEAP (1 << 5)
#define IS_PRIVATE_FILE (1 << 6)
#define IS_PRIVATE_ANONYMOUS (1 << 9)
#define IS_PRESENT (1 << 2)

#define MAX_NEIGHBOUR_BYTES (256 << 20)

struct process {
	uint32_t pid;
	struct image_entries memory, pages;
	/* The first entry of `pages` that is not behind, and its offset in the file of pages. */
	size_t next;
	uint64_t offset;
	/* What takes the place of its mappings. */
	ARRAY(Criu__Mapping *) marked;
};

struct search {
	struct arena *arena;
	const struct manifest *manifest;
	bool shares;
	span_list spans;
	struct layout *layout;
};

/* The process's next run of saved pages within the mapping. Both come in rising order. */
static bool next_run(struct process *process, const Criu__Mapping *mapping, uint64_t from,
		     struct extent *run)
{
	for (; process->next < process->pages.messages.count; process->next++) {
		const Criu__Pages *pages = process->pages.messages.items[process->next];
		uint64_t size =
			(pages->has_count ? pages->count : pages->old_count) * getpagesize();

		if (!(pages->flags & IS_PRESENT))
			continue;
		if (pages->start + size > from) {
			run->start = MAX(pages->start, from);
			run->end = MIN(pages->start + size, mapping->end);
			run->offset = process->offset + run->start - pages->start;
			return run->start < run->end;
		}
		process->offset += size;
	}
	return false;
}

static Criu__Mapping *add_part(struct arena *arena, struct process *process,
			       const Criu__Mapping *whole, uint64_t start, uint64_t end)
{
	Criu__Mapping *part = arena_new(arena, Criu__Mapping);

	*part = *whole;
	part->start = start;
	part->end = end;
	if (whole->status & IS_PRIVATE_FILE)
		part->offset += start - whole->start;
	return *array_push(arena, &process->marked) = part;
}

/*
 * CRIU makes most mappings in code that nothing can stand in for. It uses libc for a stack that
 * touches the mapping before it, so a region is made to look like one, behind an empty mapping.
 */
static void add_region(const struct search *search, struct process *process,
		       const Criu__Mapping *mapping, uint64_t start, uint64_t end)
{
	const Criu__Pages *head = process->pages.messages.items[0];
	uint32_t flags = MAP_PRIVATE | MAP_ANONYMOUS | (mapping->flags & MAP_NORESERVE);

	add_part(search->arena, process, &(Criu__Mapping)CRIU__MAPPING__INIT, start, start);
	Criu__Mapping *part = add_part(search->arena, process, mapping, start, end);
	part->status = IS_REGULAR | IS_PRIVATE_ANONYMOUS | (mapping->status & IS_HEAP);
	part->flags = flags | MAP_GROWSDOWN;
	part->file = 0;
	part->offset = REGION_TAG | search->layout->regions.count << REGION_INDEX_SHIFT;
	*array_push(search->arena, &search->layout->regions) =
		(struct region){process->pid, head->start, start, end, flags};
}

static bool is_lent(const struct manifest *manifest, uint32_t pid, const Criu__Mapping *mapping)
{
	for_each(lent, manifest->lent_regions)
		if (lent->pid == pid && lent->start == mapping->start && lent->end == mapping->end)
			return true;
	return false;
}

/* A pager would not know that a fork has to find nothing in one with MADV_WIPEONFORK. */
static bool is_plain(const struct search *search, const Criu__Mapping *mapping, uint32_t kind)
{
	return (mapping->status & ~(IS_REGULAR | IS_HEAP)) == kind &&
	       (mapping->flags & ~(MAP_NORESERVE | MAP_ANONYMOUS)) == MAP_PRIVATE &&
	       !(mapping->advice & 1 << MADV_WIPEONFORK) &&
	       mapping->end - mapping->start <= MAX_REGION_BYTES &&
	       !spans_have_twice(&search->spans, mapping->start, mapping->end);
}

/* For each mapping, whether it is anonymous and has enough content. There is one more at the end.
 */
static const bool *find_full(const struct search *search, struct process process)
{
	const Criu__Memory *memory = process.memory.messages.items[0];
	bool *is_full = arena_alloc(search->arena, memory->n_mappings + 1, sizeof(bool));

	for (size_t i = 0; i < memory->n_mappings; i++) {
		const Criu__Mapping *mapping = memory->mappings[i];
		struct extent run = {.end = mapping->start};
		uint64_t bytes = 0;

		if (!is_plain(search, mapping, IS_PRIVATE_ANONYMOUS))
			continue;
		while (next_run(&process, mapping, run.end, &run))
			bytes += run.end - run.start;
		is_full[i] = search->manifest->lent_regions.count
				     ? is_lent(search->manifest, process.pid, mapping)
				     : bytes >= MIN_REGION_BYTES;
	}
	return is_full;
}

/*
 * mprotect() can make one mapping of two, which mremap() then takes. After a fork that is only so
 * if they were one before, so the neighbour of a shared region becomes a part of its window.
 */
static bool may_be_joined(const struct search *search, const Criu__Mapping *low,
			  const Criu__Mapping *high, const Criu__Mapping *empty)
{
	return search->shares && low->end == high->start && low->flags == high->flags &&
	       empty->end - empty->start <= MAX_NEIGHBOUR_BYTES &&
	       is_plain(search, empty, IS_PRIVATE_ANONYMOUS);
}

/* These two return where the part of the mapping ends that they have dealt with. */
static uint64_t take_anonymous(const struct search *search, struct process *process,
			       const Criu__Mapping *mapping)
{
	struct layout *layout = search->layout;
	struct extent run = {.end = mapping->start};

	if (layout->regions.count == MAX_REGIONS)
		return mapping->start;
	while (next_run(process, mapping, run.end, &run))
		layout_add_extent(search->arena, layout, layout->regions.count, run);
	add_region(search, process, mapping, mapping->start, mapping->end);
	layout->lent_count += is_lent(search->manifest, process->pid, mapping);
	return mapping->end;
}

/* Variables of a program that have been written have nothing left of the file but its name. */
static uint64_t take_variables(const struct search *search, struct process *process,
			       const Criu__Mapping *mapping)
{
	struct layout *layout = search->layout;
	struct extent run = {.end = mapping->start};
	uint64_t done = mapping->start;

	while (layout->regions.count < MAX_REGIONS && next_run(process, mapping, run.end, &run)) {
		if (run.end - run.start < MIN_REGION_BYTES)
			continue;
		if (done < run.start)
			add_part(search->arena, process, mapping, done, run.start);
		layout_add_extent(search->arena, layout, layout->regions.count, run);
		add_region(search, process, mapping, run.start, run.end);
		done = run.end;
	}
	return done;
}

static void search_process(const struct search *search, struct process *process)
{
	Criu__Memory *memory = process->memory.messages.items[0];
	Criu__Mapping *const *all = memory->mappings;
	const bool *is_full = find_full(search, *process);
	/* The last mapping, if it is a program's code or follows that in the same file. */
	const Criu__Mapping *program = NULL;

	for (size_t i = 0; i < memory->n_mappings; i++) {
		const Criu__Mapping *mapping = all[i];
		bool is_file = mapping->status & IS_PRIVATE_FILE;
		bool is_code = mapping->protection & PROT_EXEC;
		bool follows =
			program && program->end == mapping->start && program->file == mapping->file;
		uint64_t done = mapping->start;

		if (is_full[i] ||
		    (i > 0 && is_full[i - 1] &&
		     may_be_joined(search, all[i - 1], mapping, mapping)) ||
		    (is_full[i + 1] && may_be_joined(search, mapping, all[i + 1], mapping)))
			done = take_anonymous(search, process, mapping);
		else if (search->shares && follows && !is_code && mapping->protection & PROT_READ &&
			 is_plain(search, mapping, IS_PRIVATE_FILE))
			done = take_variables(search, process, mapping);
		if (done < mapping->end)
			add_part(search->arena, process, mapping, done, mapping->end);
		program = is_file && (is_code || follows) ? mapping : NULL;
	}
	memory->mappings = process->marked.items;
	memory->n_mappings = process->marked.count;
}

static int read_process(struct arena *arena, int image, uint32_t pid, struct process *process,
			struct error *err)
{
	*process = (struct process){pid, .next = 1};
	return image_entries_read(arena, image, arena_printf(arena, "mm-%u.img", pid),
				  &criu__memory__descriptor, &process->memory, err)
		       ?: image_entries_read(arena, image,
					     arena_printf(arena, "pagemap-%u.img", pid),
					     &criu__pages__descriptor, &process->pages, err);
}

int layout_of_image(struct arena *arena, int image, const struct manifest *manifest, bool shares,
		    struct layout *layout, struct error *err)
{
	struct search search = {arena, manifest, shares, .layout = layout};
	ARRAY(struct process) processes = {};
	struct image_entries tree;
	struct process process;

	if (image_entries_read(arena, image, "pstree.img", &criu__process__descriptor, &tree, err) <
	    0)
		return err->code;
	for_each(message, tree.messages) {
		if (read_process(arena, image, ((const Criu__Process *)*message)->pid, &process,
				 err) < 0)
			return err->code;
		/* A zombie. */
		if (process.memory.messages.count == 0 || process.pages.messages.count == 0)
			continue;
		const Criu__Memory *memory = process.memory.messages.items[0];
		for (size_t i = 0; i < memory->n_mappings; i++)
			*array_push(arena, &search.spans) =
				(struct span){memory->mappings[i]->start, memory->mappings[i]->end};
		*array_push(arena, &processes) = process;
	}
	spans_sort(&search.spans);
	for_each(each, processes) {
		size_t before = layout->regions.count;
		search_process(&search, each);
		if (layout->regions.count > before)
			*array_push(arena, &layout->marked) = each->memory;
	}
	if (layout->lent_count < manifest->lent_regions.count)
		return fail_saying(err, -EBADMSG, "the image lacks memory that it cannot share");
	return 0;
}

int layout_write_marks(const struct layout *layout, int view, struct error *err)
{
	for_each(file, layout->marked)
		if (image_entries_show(view, file, err) < 0)
			return err->code;
	return 0;
}
