/* Reads a D-Bus value from GVariant's text. */
#include <stdlib.h>

#include "base/number.h"
#include "runtime/linux/cgroup/properties.h"

#define MAX_DEPTH 8

static const struct number_type {
	const char *keyword, *type;
	int64_t min;
	uint64_t max;
} number_types[] = {
	{"byte ", "y", 0, UINT8_MAX},	 {"int16 ", "n", INT16_MIN, INT16_MAX},
	{"uint16 ", "q", 0, UINT16_MAX}, {"int32 ", "i", INT32_MIN, INT32_MAX},
	{"uint32 ", "u", 0, UINT32_MAX}, {"int64 ", "x", INT64_MIN, INT64_MAX},
	{"uint64 ", "t", 0, UINT64_MAX}, {"double ", "d"},
};

struct parser {
	struct arena *arena;
	const char *rest;
	unsigned depth;
};

static bool take(struct parser *parser, const char *word)
{
	parser->rest += strspn(parser->rest, " ");
	const char *after = text_after(parser->rest, word);

	if (after)
		parser->rest = after;
	return after;
}

static const char *take_until(struct parser *parser, const char *ends)
{
	const char *start = parser->rest;

	parser->rest += strcspn(start, ends);
	return arena_copy(parser->arena, start, parser->rest - start);
}

static bool parse_string(struct parser *parser, struct variant *value)
{
	const char *start = parser->rest, *end = start;
	char quote = start[-1];

	for (; *end && *end != quote; end++)
		if (*end == '\\' && (!*++end || !strchr("\\'\"", *end)))
			return false;
	char *text = arena_alloc(parser->arena, end - start + 1, 1);
	*value = (struct variant){"s", .text = text};
	for (; start < end; start++) {
		start += *start == '\\';
		*text++ = *start;
	}
	parser->rest = end + (*end == quote);
	return *end == quote;
}

static bool parse_number(struct parser *parser, const char *type, struct variant *value)
{
	parser->rest += strspn(parser->rest, " ");
	const char *word = take_until(parser, " ,])");
	char *end;

	value->type = type ?: strchr(word, '.') ? "d" : "i";
	if (text_is(value->type, "d")) {
		value->real = strtod(word, &end);
		return *word && !*end;
	}
	for_each_in_array(known, number_types) {
		if (!text_is(known->type, value->type))
			continue;
		if (known->min == 0)
			return parse_unsigned(word, known->max, &value->number) == 0;
		return parse_signed(word, known->min, (int64_t)known->max,
				    (int64_t *)&value->number) == 0;
	}
	return false;
}

static bool parse_value(struct parser *parser, const char *type, struct variant *value);

/* In an array, each item has the type of the one before. */
static bool parse_items(struct parser *parser, const char *end, const char *item_type,
			struct variant *value)
{
	if (++parser->depth > MAX_DEPTH)
		return false;
	while (!take(parser, end)) {
		if (value->items.count > 0 && !take(parser, ","))
			return false;
		struct variant item = {};
		if (!parse_value(parser, item_type, &item))
			return false;
		*array_push(parser->arena, &value->items) = item;
		item_type = *end == ']' ? item.type : NULL;
	}
	parser->depth--;
	return true;
}

static bool parse_array(struct parser *parser, const char *type, struct variant *value)
{
	if (!parse_items(parser, "]", text_after(type, "a"), value))
		return false;
	value->type = value->items.count == 0
			      ? text_after(type, "a") ? type : NULL
			      : arena_printf(parser->arena, "a%s", value->items.items[0].type);
	return value->type;
}

static bool parse_tuple(struct parser *parser, struct variant *value)
{
	const char *types = "";

	if (!parse_items(parser, ")", NULL, value) || value->items.count > 32)
		return false;
	for_each(item, value->items)
		types = arena_printf(parser->arena, "%s%s", types, item->type);
	value->type = arena_printf(parser->arena, "(%s)", types);
	return *types;
}

static bool parse_bare_value(struct parser *parser, const char *type, struct variant *value)
{
	for_each_in_array(known, number_types)
		if (take(parser, known->keyword))
			return parse_number(parser, known->type, value);
	if (take(parser, "'") || take(parser, "\""))
		return parse_string(parser, value);
	if (take(parser, "["))
		return parse_array(parser, type, value);
	if (take(parser, "("))
		return parse_tuple(parser, value);
	bool is_true = take(parser, "true");
	if (!is_true && !take(parser, "false"))
		return parse_number(parser, type, value);
	*value = (struct variant){"b", is_true};
	return true;
}

/* `type` is what the value must have, or NULL. */
static bool parse_value(struct parser *parser, const char *type, struct variant *value)
{
	const char *stated = take(parser, "@") ? take_until(parser, " ") : type;

	return parse_bare_value(parser, stated, value) &&
	       (!stated || text_is(stated, value->type)) && (!type || text_is(type, value->type));
}

int variant_parse(struct arena *arena, const char *text, struct variant *value, struct error *err)
{
	struct parser parser = {arena, text};

	*value = (struct variant){};
	if (!parse_value(&parser, NULL, value) || parser.rest[strspn(parser.rest, " ")])
		return refuse(
			err,
			"\"%.100s\" is not a value such as true, 'text', uint64 5 or ['a', 'b']",
			text);
	return 0;
}
