/*
 * Memory that lives as long as one job, and the arrays kept in it. Input is bounded before it is
 * stored, so allocation does not fail: it aborts, and `delete` undoes what the record lists.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Starts zeroed: `auto_arena struct arena arena = {};` */
struct arena {
	struct arena_block *blocks;
};

void arena_release(struct arena *arena);
#define auto_arena __attribute__((cleanup(arena_release)))

/* The memory is zeroed. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
#define arena_new(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

/* The copy ends with an added NUL. */
__attribute__((returns_nonnull)) char *arena_copy(struct arena *arena, const void *bytes,
						  size_t size);
__attribute__((returns_nonnull)) char *arena_string(struct arena *arena, const char *text);
__attribute__((returns_nonnull))
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);

#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* A value that may be absent. The value's offset is the same for every type. */
#define OPTIONAL(type)                  \
	struct {                        \
		bool set;               \
		_Alignas(8) type value; \
	}

#define set_optional(optional, to) ((optional).set = true, (optional).value = (to))

typedef ARRAY(const char *) string_list;

struct string_pair {
	const char *key;
	const char *value;
};
typedef ARRAY(struct string_pair) string_map;

/* Makes room for one more item, and returns where the items now are. */
__attribute__((returns_nonnull)) void *array_grow(struct arena *arena, void *items, size_t count,
						  size_t *capacity, size_t item_size);

/* Appends an item: `*array_push(arena, &list) = item;` */
#define array_push(arena, array)                                                        \
	({                                                                              \
		__auto_type array_ = (array);                                           \
		array_->items = array_grow(arena, (void *)array_->items, array_->count, \
					   &array_->capacity, sizeof(*array_->items));  \
		&array_->items[array_->count++];                                        \
	})

#define COUNT_OF(table) (sizeof(table) / sizeof((table)[0]))

/* `item` points to each element of an ARRAY, or of a C array, in turn. */
#define for_each(item, array) \
	for (__auto_type item = (array).items; item && item < (array).items + (array).count; item++)
#define for_each_in_array(item, table) \
	for (__auto_type item = &(table)[0]; item < (table) + COUNT_OF(table); item++)

/* For an ARRAY of numbers. */
#define array_has(array, value)                    \
	({                                         \
		bool has_ = false;                 \
		for_each(item_, array)             \
			has_ |= *item_ == (value); \
		has_;                              \
	})

/* The words between spaces and tabs. */
string_list split_words(struct arena *arena, const char *text);
bool string_list_has(const string_list *list, const char *text);
void string_list_sort(string_list *list);
/* A NULL-terminated copy, as execve wants. */
char **string_list_vector(struct arena *arena, const string_list *list);

const char *string_map_get(const string_map *map, const char *key);
void string_map_set(struct arena *arena, string_map *map, const char *key, const char *value);

/* For lists of NAME=VALUE. The last entry of a name counts. */
const char *environment_get(const string_list *environment, const char *name);
void environment_set(struct arena *arena, string_list *environment, const char *entry);
