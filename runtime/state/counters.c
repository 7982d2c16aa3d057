#include "runtime/state/counters.h"

#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"

#define COUNTERS_NAME ".counters"
#define COUNTERS_VERSION "1"
#define LOCK_WITHIN_MS 200

struct increment {
	const char *name;
	uint64_t amount;
};

static void increase(struct arena *arena, struct json *counters, const struct increment *increment)
{
	struct json *counter = json_get(counters, increment->name)
				       ?: json_add_unsigned(arena, counters, increment->name, 0);
	uint64_t value;

	if (counter->type != JSON_NUMBER || parse_unsigned(counter->text, INT64_MAX, &value) < 0)
		return;
	counter->text = arena_printf(arena, "%ju", (uintmax_t)(value + increment->amount));
	counter->size = strlen(counter->text);
}

/* Shims of several releases share the file, so the names that this one does not know are kept. */
static void count(const struct container *container, const struct increment *increments,
		  size_t how_many)
{
	auto_arena struct arena arena = {};
	auto_close int file = open_at(container->dir, "../" COUNTERS_NAME, O_RDWR | O_CREAT);
	struct json *counters;

	if (file < 0 || lock_until(file, LOCK_EX, clock_now_ms() + LOCK_WITHIN_MS) < 0)
		return;
	if (json_read_fd(&arena, COUNTERS_NAME, file, &counters, &(struct error){}) < 0 ||
	    !json_get(counters, "version")) {
		counters = json_add(&arena, NULL, NULL, JSON_OBJECT);
		json_add_number(&arena, counters, "version", COUNTERS_VERSION);
	}
	if (!text_is(json_get(counters, "version")->text, COUNTERS_VERSION))
		return;
	for (size_t i = 0; i < how_many; i++)
		increase(&arena, counters, &increments[i]);
	if (lseek(file, 0, SEEK_SET) == 0 && json_write_fd(counters, JSON_COMPACT, file) == 0)
		(void)!ftruncate(file, lseek(file, 0, SEEK_CUR));
}

void count_hibernation(const struct container *container, bool has_worked)
{
	count(container, &(struct increment){has_worked ? "hibernations" : "failedHibernations", 1},
	      1);
}

void count_wake(const struct container *container, bool has_worked, int64_t took_ms)
{
	const struct increment wake[] = {
		{"wakes", 1},
		{"wakeMs", took_ms},
		{"wakesWithin50Ms", took_ms <= 50},
		{"wakesWithin100Ms", took_ms <= 100},
		{"wakesWithin250Ms", took_ms <= 250},
		{"wakesWithin500Ms", took_ms <= 500},
		{"wakesWithin1000Ms", took_ms <= 1000},
		{"wakesWithin2500Ms", took_ms <= 2500},
		{"wakesWithin10000Ms", took_ms <= 10000},
	};

	if (has_worked)
		count(container, wake, COUNT_OF(wake));
	else
		count(container, &(struct increment){"failedWakes", 1}, 1);
}
