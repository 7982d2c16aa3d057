/* Finds the regions of processes that stand still, by what /proc says. */
#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/memory/layout.h"
#include "runtime/checkpoint/process_status.h"

#define IS_PRESENT_OR_SWAPPED (3ULL << 62)
/* Reading about each page of a larger one, which is mostly a reservation, would take too long. */
#define MAX_LIVE_REGION_BYTES (64ULL << 30)

typedef ARRAY(struct region) region_list;

/* The last of its pids is the one in its own namespace. */
static uint32_t pid_inside(pid_t pid)
{
	auto_buffer struct buffer status = {};
	char *rest =
		process_status_read(pid, &status) < 0 ? NULL : strstr(status.bytes, "\nNSpid:");
	uint32_t last = 0;

	for (rest = rest ? strchr(rest, ':') + 1 : NULL; rest && *rest == '\t';)
		last = strtoul(rest, &rest, 10);
	return last;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE NAME", and has no other line in its name. */
static int list_mappings(struct arena *arena, pid_t pid, region_list *anonymous, span_list *spans)
{
	auto_buffer struct buffer maps = {};
	uint32_t inside = pid_inside(pid);
	int result = process_file_read(pid, "maps", &maps);

	for (char *rest = maps.bytes, *line;
	     result == 0 && (line = strsep(&rest, "\n")) && *line;) {
		uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
		const char *name =
			strlen(line) > 5 ? text_after(line + 4, "p 00000000 00:00 0 ") : NULL;

		*array_push(arena, spans) = (struct span){start, end};
		if (!name || line[1] != 'r' || end - start < MIN_REGION_BYTES ||
		    end - start > MAX_LIVE_REGION_BYTES)
			continue;
		name += strspn(name, " ");
		if (!*name || text_is(name, "[heap]") || text_after(name, "[anon:"))
			*array_push(arena, anonymous) = (struct region){inside, pid, start, end};
	}
	return result;
}

int layout_of_processes(struct arena *arena, const pid_list *processes, struct layout *layout,
			struct error *err)
{
	region_list anonymous = {};
	span_list spans = {};
	int result = 0;

	for_each(pid, *processes)
		result = result ?: list_mappings(arena, *pid, &anonymous, &spans);
	spans_sort(&spans);
	/* Half are left for the variables of programs. */
	for_each(region, anonymous)
		if (layout->regions.count < MAX_REGIONS / 2 &&
		    !spans_have_twice(&spans, region->start, region->end))
			*array_push(arena, &layout->regions) = *region;
	return result < 0 ? fail(err, result, "list the container's memory") : 0;
}

static int add_extents(struct arena *arena, struct layout *layout, uint32_t index, int pagemap)
{
	const struct region *region = &layout->regions.items[index];
	uint64_t entries[4096], page = getpagesize();

	for (uint64_t at = region->start; at < region->end;) {
		size_t count = MIN(COUNT_OF(entries), (region->end - at) / page);
		ssize_t size = pread(pagemap, entries, count * sizeof(*entries),
				     (off_t)(at / page * sizeof(*entries)));

		if (size != (ssize_t)(count * sizeof(*entries)))
			return size < 0 ? or_errno(size) : -EIO;
		for (size_t i = 0; i < count; i++, at += page)
			if (entries[i] & IS_PRESENT_OR_SWAPPED)
				layout_add_extent(arena, layout, index,
						  (struct extent){.start = at, at + page, at});
	}
	return 0;
}

int layout_make_live(struct arena *arena, const pid_list *processes, struct layout *layout,
		     struct error *err)
{
	ARRAY(uint32_t) inside = {};
	int result = 0;

	for_each(pid, *processes)
		*array_push(arena, &inside) = pid_inside(*pid);
	layout->extents.count = layout->bytes = 0;
	for (uint32_t i = 0; i < layout->regions.count && result == 0; i++) {
		struct region *region = &layout->regions.items[i];

		region->source = 0;
		for_each(pid, inside)
			if (*pid == region->pid)
				region->source = processes->items[pid - inside.items];
		auto_close int pagemap =
			open_at(AT_FDCWD, arena_printf(arena, "/proc/%u/pagemap", region->source),
				O_RDONLY);
		result = pagemap < 0 ? pagemap : add_extents(arena, layout, i, pagemap);
	}
	return result < 0 ? fail(err, result, "list the container's pages") : 0;
}
