#include <stdlib.h>

#include "runtime/checkpoint/memory/space.h"
#include "tests/unit/unit.h"

#define PAGES 64
#define CONTENT 1000

static struct uffd_msg moved(uint64_t from, uint64_t to, uint64_t size)
{
	return (struct uffd_msg){UFFD_EVENT_REMAP, .arg.remap = {from, to, size}};
}

static struct uffd_msg cleared(uint8_t kind, uint64_t start, uint64_t end)
{
	return (struct uffd_msg){kind, .arg.remove = {start, end}};
}

static void map(struct space *space, uint64_t start, uint64_t end)
{
	*array_push(&space->arena, &space->mapped) = (struct piece){start, end};
	*array_push(&space->arena, &space->missing) = (struct piece){start, end, CONTENT + start};
}

static void tell(struct space *space, struct uffd_msg event)
{
	*array_push(&space->arena, &space->events) = event;
	space_follow(space, false);
}

/* 0 where nothing is missing. */
static uint64_t content_at(const struct space *space, uint64_t address)
{
	const struct piece *piece = space_find(space, address);

	return piece ? piece->content + (address - piece->start) : 0;
}

TEST(paging_follows_random_changes_as_a_page_table_does)
{
	for (unsigned seed = 0; seed < 200; seed++) {
		uint64_t expected[PAGES];
		struct space space = {};
		unsigned state = seed;

		map(&space, 0, PAGES);
		for (int page = 0; page < PAGES; page++)
			expected[page] = CONTENT + page;
		for (int step = 0; step < 12; step++) {
			int size = 1 + rand_r(&state) % 8, from = rand_r(&state) % (PAGES - size);
			int to = rand_r(&state) % (PAGES - size), kind = rand_r(&state) % 3;

			if (kind == 0 && abs(to - from) >= size) {
				tell(&space, cleared(UFFD_EVENT_UNMAP, to, to + size));
				tell(&space, moved(from, to, size));
				memcpy(expected + to, expected + from, size * sizeof(*expected));
			}
			tell(&space, cleared(kind == 1 ? UFFD_EVENT_REMOVE : UFFD_EVENT_UNMAP, from,
					     from + size));
			memset(expected + from, 0, size * sizeof(*expected));
			assert_int_equal(space.events.count, 0);
			for (int page = 0; page < PAGES; page++)
				assert_int_equal(content_at(&space, page), expected[page]);
		}
		arena_release(&space.arena);
	}
}

/* One thread moves 0 to 20, and another then moves 10 to 0. Each reports its two events in turn. */
TEST(paging_loses_nothing_in_any_order_of_two_threads_events)
{
	static const char *const orders[] = {"aabb", "abab", "abba", "baab", "baba", "bbaa"};
	const struct uffd_msg events[2][2] = {{moved(0, 20, 4), cleared(UFFD_EVENT_UNMAP, 0, 4)},
					      {moved(10, 0, 4), cleared(UFFD_EVENT_UNMAP, 10, 14)}};

	for_each_in_array(order, orders) {
		struct space space = {};
		int told[2] = {};

		map(&space, 0, 4);
		map(&space, 10, 14);
		for (const char *thread = *order; *thread; thread++)
			tell(&space, events[*thread - 'a'][told[*thread - 'a']++]);
		assert_int_equal(space.events.count, 0);
		assert_int_equal(content_at(&space, 21), CONTENT + 1);
		assert_int_equal(content_at(&space, 1), CONTENT + 11);
		assert_int_equal(content_at(&space, 11), 0);
		arena_release(&space.arena);
	}
}

/* As in a child that a mapping was kept from, which no event tells of. */
TEST(paging_waits_for_a_place_to_be_freed_only_while_an_event_can_come)
{
	struct space space = {};

	map(&space, 0, 4);
	map(&space, 10, 14);
	tell(&space, moved(10, 0, 4));
	assert_int_equal(space.events.count, 1);
	space_follow(&space, true);
	assert_int_equal(space.events.count, 0);
	assert_int_equal(content_at(&space, 1), CONTENT + 11);
	arena_release(&space.arena);
}
