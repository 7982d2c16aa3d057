#include "runtime/checkpoint/memory/space.h"

#include <string.h>
#include <sys/param.h>

static struct piece part_of(const struct piece *piece, uint64_t start, uint64_t end)
{
	start = MAX(start, piece->start);
	return (struct piece){start, MIN(end, piece->end), piece->content + (start - piece->start)};
}

static bool is_empty(struct piece piece)
{
	return piece.start >= piece.end;
}

void space_copy(const struct space *parent, struct space *child)
{
	for_each(piece, parent->mapped)
		*array_push(&child->arena, &child->mapped) = *piece;
	for_each(piece, parent->missing)
		*array_push(&child->arena, &child->missing) = *piece;
}

void space_cut(struct space *space, piece_list *list, uint64_t start, uint64_t end)
{
	for (size_t i = list->count; i-- > 0;) {
		const struct piece whole = list->items[i];
		if (is_empty(part_of(&whole, start, end)))
			continue;
		list->items[i] = list->items[--list->count];
		if (whole.start < start)
			*array_push(&space->arena, list) = part_of(&whole, 0, start);
		if (end < whole.end)
			*array_push(&space->arena, list) = part_of(&whole, end, UINT64_MAX);
		/* No other piece can overlap. */
		if (whole.start <= start && end <= whole.end)
			return;
	}
}

const struct piece *space_find(const struct space *space, uint64_t address)
{
	for_each(piece, space->missing)
		if (piece->start <= address && address < piece->end)
			return piece;
	return NULL;
}

static struct piece source_of(const struct uffd_msg *event)
{
	if (event->event == UFFD_EVENT_REMAP)
		return (struct piece){event->arg.remap.from,
				      event->arg.remap.from + event->arg.remap.len};
	return (struct piece){event->arg.remove.start, event->arg.remove.end};
}

/* The place that a move leaves stays mapped until an event of its own. */
static void follow(struct space *space, const struct uffd_msg *event)
{
	const struct piece from = source_of(event);

	if (event->event == UFFD_EVENT_REMAP) {
		uint64_t to = event->arg.remap.to, end = to + event->arg.remap.len;

		space_cut(space, &space->missing, to, end);
		space_cut(space, &space->mapped, to, end);
		*array_push(&space->arena, &space->mapped) = (struct piece){to, end};
		for (size_t i = 0, count = space->missing.count; i < count; i++) {
			struct piece part = part_of(&space->missing.items[i], from.start, from.end);
			if (!is_empty(part))
				*array_push(&space->arena, &space->missing) =
					(struct piece){to + (part.start - from.start),
						       to + (part.end - from.start), part.content};
		}
	}
	if (event->event == UFFD_EVENT_UNMAP)
		space_cut(space, &space->mapped, from.start, from.end);
	space_cut(space, &space->missing, from.start, from.end);
}

/* The event to follow next: the first, or one that is in its way. The count if that is to come. */
static size_t choose_event(const struct space *space)
{
	const struct uffd_msg *first = space->events.items;
	size_t chosen = 0;

	for (size_t i = 0; first->event == UFFD_EVENT_REMAP && i < space->mapped.count; i++) {
		struct piece taken = part_of(&space->mapped.items[i], first->arg.remap.to,
					     first->arg.remap.to + first->arg.remap.len);
		if (is_empty(taken))
			continue;
		for (chosen = 1; chosen < space->events.count; chosen++) {
			struct piece left = source_of(&space->events.items[chosen]);
			if (!is_empty(part_of(&taken, left.start, left.end)))
				return chosen;
		}
	}
	return chosen;
}

void space_follow(struct space *space, bool is_quiet)
{
	while (space->events.count > 0) {
		size_t chosen = choose_event(space);
		if (chosen == space->events.count && !is_quiet)
			return;
		struct uffd_msg *event = &space->events.items[chosen % space->events.count];
		follow(space, event);
		memmove(event, event + 1,
			(space->events.items + --space->events.count - event) * sizeof(*event));
	}
}
