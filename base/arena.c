#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

#define ALIGNMENT _Alignof(max_align_t)

/* A block for each allocation lets the sanitizer see an overflow. */
#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define BLOCK_SIZE 0
#else
#define BLOCK_SIZE 32000
#endif

struct arena_block {
	struct arena_block *next;
	size_t used;
	size_t size;
	_Alignas(ALIGNMENT) char bytes[];
};

void arena_release(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
}

static struct arena_block *add_block(struct arena *arena, size_t wanted)
{
	size_t size = wanted > BLOCK_SIZE ? wanted : BLOCK_SIZE;
	struct arena_block *block = malloc(sizeof(*block) + size);

	if (!block)
		abort();
	*block = (struct arena_block){.next = arena->blocks, .size = size};
	arena->blocks = block;
	return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	struct arena_block *block = arena->blocks;
	size_t wanted;

	if (__builtin_mul_overflow(count, size, &wanted) || wanted > (size_t)-1 / 2)
		abort();
	size_t start = block ? (block->used + ALIGNMENT - 1) & ~(ALIGNMENT - 1) : 0;
	if (!block || start + wanted > block->size) {
		block = add_block(arena, wanted);
		start = 0;
	}
	block->used = start + wanted;
	return memset(block->bytes + start, 0, wanted);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	char *copy = arena_alloc(arena, size + 1, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	auto_buffer struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	return arena_copy(arena, text.bytes, text.size);
}

void *array_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t item_size)
{
	if (items && count < *capacity) {
		memset((char *)items + count * item_size, 0, item_size);
		return items;
	}
	*capacity = count < 4 ? 8 : 2 * count;
	void *larger = arena_alloc(arena, *capacity, item_size);
	return items ? memcpy(larger, items, count * item_size) : larger;
}

string_list split_words(struct arena *arena, const char *text)
{
	string_list words = {};

	for (char *rest = arena_string(arena, text), *word; (word = strsep(&rest, " \t"));)
		if (*word)
			*array_push(arena, &words) = word;
	return words;
}

bool string_list_has(const string_list *list, const char *text)
{
	for_each(item, *list)
		if (strcmp(*item, text) == 0)
			return true;
	return false;
}

static int compare_strings(const void *one, const void *other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

void string_list_sort(string_list *list)
{
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(*list->items), compare_strings);
}

char **string_list_vector(struct arena *arena, const string_list *list)
{
	char **vector = arena_alloc(arena, list->count + 1, sizeof(char *));

	for (size_t i = 0; i < list->count; i++)
		vector[i] = (char *)list->items[i];
	return vector;
}

const char *string_map_get(const string_map *map, const char *key)
{
	for_each(pair, *map)
		if (strcmp(pair->key, key) == 0)
			return pair->value;
	return NULL;
}

void string_map_set(struct arena *arena, string_map *map, const char *key, const char *value)
{
	for_each(pair, *map) {
		if (strcmp(pair->key, key) == 0) {
			pair->value = value;
			return;
		}
	}
	*array_push(arena, map) = (struct string_pair){key, value};
}

static const char **find_variable(const string_list *environment, const char *name, size_t length)
{
	for (size_t i = environment->count; i-- > 0;) {
		const char **entry = &environment->items[i];
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return entry;
	}
	return NULL;
}

const char *environment_get(const string_list *environment, const char *name)
{
	const char **entry = find_variable(environment, name, strlen(name));

	return entry ? *entry + strlen(name) + 1 : NULL;
}

void environment_set(struct arena *arena, string_list *environment, const char *entry)
{
	const char **old = find_variable(environment, entry, strcspn(entry, "="));

	*(old ? old : array_push(arena, environment)) = entry;
}
