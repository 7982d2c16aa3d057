/*
 * A zygote's memory. A window is one mapping that mirrors a stretch of a process's addresses, and
 * each region lies in one. A later dump of the same processes is written over the earlier, but only
 * where it differs, so that copies from both share the rest.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/preload/parts.h"

/* To each side of a live region, so that it still fits once it has grown. */
#define MAX_ROOM (1 << 30)
/* Regions that touch each other share a window up to this size. */
#define MAX_JOINED_BYTES (4ULL << 30)
#define MIN_BYTES_TO_KEEP_APART (64 << 20)

struct window {
	uint32_t pid, flags;
	uint64_t start, end;
	char *memory;
	/* During a load: whether it holds an earlier dump, and up to where it holds this one. */
	bool is_old;
	uint64_t loaded_to;
};

/* Those of the last load, and at most one more for each region of this. */
static struct window windows[2 * MAX_REGIONS];
static size_t window_count;
static uint64_t generation;

/* The kernel joins neighbours, and refuses a fork if one mapping is larger than the host's memory.
 */
char *windows_map(size_t size, uint32_t flags)
{
	size_t gap = size >= MIN_BYTES_TO_KEEP_APART ? getpagesize() : 0;
	char *start = mmap(NULL, size + 2 * gap, PROT_READ | PROT_WRITE, (int)flags, -1, 0);

	if (start == MAP_FAILED || !gap)
		return start;
	munmap(start, gap);
	munmap(start + gap + size, gap);
	return start + gap;
}

static char *address_in(const struct window *window, uint64_t address)
{
	return window->memory + (address - window->start);
}

static struct window *find_window(const struct region *region)
{
	for (struct window *window = windows; window < windows + window_count; window++)
		if (window->pid == region->pid && window->flags == region->flags &&
		    window->start <= region->start && region->end <= window->end)
			return window;
	return NULL;
}

static struct window *add_window(const struct region *stretch, bool has_room)
{
	uint64_t room =
		has_room ? MIN(MIN(stretch->end - stretch->start, stretch->start), MAX_ROOM) : 0;
	uint64_t start = stretch->start - room, end = stretch->end + room;
	char *memory = windows_map(end - start, stretch->flags);

	if (memory == MAP_FAILED)
		return NULL;
	windows[window_count] = (struct window){stretch->pid, stretch->flags, start, end, memory};
	return &windows[window_count++];
}

/* Where the host cannot promise the room, it does without. */
static struct window *window_for(const struct region *stretch, bool is_live)
{
	struct window *window = find_window(stretch);

	if (!window && is_live)
		window = add_window(stretch, true);
	return window ?: add_window(stretch, false);
}

/* Has `stretch` be the region `index` and those that follow it at once, unless it has that one. */
static void follow_stretch(const struct memory_table *table, uint32_t index, struct region *stretch)
{
	const struct region *next = &table->regions[index],
			    *last = table->regions + table->region_count;

	if (next->pid == stretch->pid && next->end <= stretch->end)
		return;
	for (*stretch = *next++;
	     next < last && next->pid == stretch->pid && next->start == stretch->end &&
	     next->flags == stretch->flags && next->end - stretch->start <= MAX_JOINED_BYTES;
	     next++)
		stretch->end = next->end;
}

/* What lies between two extents reads as zeros. */
static int clear_up_to(struct window *window, uint64_t address)
{
	uint64_t from = window->loaded_to ?: window->start;

	window->loaded_to = address;
	return window->is_old && from < address
		       ? or_errno(madvise(address_in(window, from), address - from, MADV_DONTNEED))
		       : 0;
}

static int choose_source(struct source *source, int image, uint32_t number)
{
	char name[32];

	if (source->number != number) {
		close_fd(&source->pages);
		snprintf(name, sizeof(name), source->is_live ? "/proc/%u/mem" : "pages-%u.img",
			 number);
		source->pages = open_at(image, name, O_RDONLY);
	}
	source->number = number;
	return MIN(source->pages, 0);
}

static int load_extent(struct window *window, const struct source *source,
		       const struct extent *extent)
{
	int result = clear_up_to(window, extent->start);

	window->loaded_to = extent->end;
	return result
		       ?: content_load(source, extent, address_in(window, extent->start),
				       window->is_old);
}

/* Also after a failure, so that the next load has room for its windows. */
static int finish_load(bool has_failed)
{
	size_t kept = 0;
	int result = 0;

	for (struct window *window = windows; window < windows + window_count; window++) {
		if (has_failed || !window->loaded_to) {
			munmap(window->memory, window->end - window->start);
			continue;
		}
		result = result ?: clear_up_to(window, window->end);
		if (!window->is_old)
			content_make_huge(window->memory, window->end - window->start);
		window->is_old = true;
		window->loaded_to = 0;
		windows[kept++] = *window;
	}
	window_count = kept;
	return result;
}

int windows_load(struct memory_table *table, int image)
{
	const struct extent *extent = table_extents(table), *last = extent + table->extent_count;
	struct source source = {table->is_live, .pages = -1};
	struct region stretch = {};
	int result = 0;

	if (generation == table->generation)
		return 0;
	for (uint32_t i = 0; i < table->region_count && result == 0; i++) {
		const struct region *region = &table->regions[i];

		follow_stretch(table, i, &stretch);
		struct window *window = window_for(&stretch, table->is_live);
		result = !window ? -ENOMEM
				 : choose_source(&source, image, region->source)
					   ?: clear_up_to(window, region->start);
		for (; result == 0 && extent < last && extent->region == i; extent++)
			result = load_extent(window, &source, extent);
	}
	close_fd(&source.pages);
	int finished = finish_load(result < 0);
	generation = result < 0 || finished < 0 ? 0 : table->generation;
	return result ?: finished;
}

int windows_find(struct memory_table *table)
{
	struct region stretch = {};

	if (generation != table->generation)
		return -ESTALE;
	for (uint32_t i = 0; i < table->region_count; i++) {
		struct region *region = &table->regions[i];

		follow_stretch(table, i, &stretch);
		const struct window *window = find_window(&stretch);
		if (!window)
			return -ESTALE;
		region->held_at = (uintptr_t)address_in(window, region->start);
	}
	return 0;
}

void windows_pass_on(bool passes)
{
	for (struct window *window = windows; window < windows + window_count; window++)
		madvise(window->memory, window->end - window->start,
			passes ? MADV_DOFORK : MADV_DONTFORK);
}
