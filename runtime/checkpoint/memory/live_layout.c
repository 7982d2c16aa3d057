/* Finds the regions of processes that stand still, by what /proc says. */
#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/memory/layout.h"
#include "runtime/checkpoint/process_status.h"

#define IS_PRESENT_OR_SWAPPED (3ULL << 62)
#define IS_EXCLUSIVE (1ULL << 56)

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

/* `rest` follows the addresses in the line "START-END PERMISSIONS OFFSET DEVICE INODE NAME". */
static bool can_be_region(const char *rest, const char *flags, uint64_t size)
{
	/* A stack, locked, wiped at a fork, droppable, a shadow stack, and with guard pages. */
	static const char *const special[] = {" gd", " lo", " wf", " dp", " ss", " gu"};
	const char *name = strlen(rest) > 5 ? text_after(rest + 4, "p 00000000 00:00 0 ") : NULL;

	if (!name || rest[1] != 'r' || size < MIN_REGION_BYTES || size > MAX_REGION_BYTES)
		return false;
	for_each_in_array(flag, special)
		if (strstr(flags, *flag))
			return false;
	name += strspn(name, " ");
	return !*name || text_is(name, "[heap]") || text_after(name, "[anon:");
}

/* Each mapping has such a line, and its flags in its last. The kernel escapes a name's newlines. */
static int list_mappings(struct arena *arena, pid_t pid, region_list *anonymous, span_list *spans)
{
	auto_buffer struct buffer maps = {};
	uint32_t inside = pid_inside(pid);
	int result = process_file_read(pid, "smaps", &maps);
	char *head = NULL;

	for (char *rest = maps.bytes, *line; result == 0 && (line = strsep(&rest, "\n"));) {
		head = head ?: line;
		if (!text_after(line, "VmFlags:"))
			continue;
		uint64_t start = strtoull(head, &head, 16), end = strtoull(head + 1, &head, 16);
		*array_push(arena, spans) = (struct span){start, end};
		if (can_be_region(head, line, end - start))
			*array_push(arena, anonymous) = (struct region){inside, pid, start, end};
		head = NULL;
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
				layout_add_extent(
					arena, layout, index,
					(struct extent){.is_exclusive = entries[i] & IS_EXCLUSIVE,
							at,
							at + page,
							at});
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
