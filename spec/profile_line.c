/* Finds the line of a profile file that an error is about. */
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "spec/profile.h"

/* Follows the JSON path with which `message` starts, as in "hooks.prestart[0].path: ". */
static const struct json *follow_path(const struct json *value, const char *message)
{
	bool is_index = *message == '[';
	const char *name = message + (is_index || *message == '.');
	size_t length = strcspn(name, ".[]:"), index = is_index ? strtoul(name, NULL, 10) : 0;

	json_for_each(item, value) {
		bool is_named = item->key && strlen(item->key) == length &&
				strncasecmp(item->key, name, length) == 0;
		if (is_index ? index-- == 0 : is_named)
			return follow_path(item, name + length + is_index);
	}
	return value;
}

/* The string at or below `value` that `quote` holds up to its closing mark, or NULL. */
static const struct json *find_quoted(const struct json *value, const char *quote)
{
	const struct json *found = NULL;

	if (value->type == JSON_STRING)
		return text_after(text_after(quote, value->text), "\"") ? value : NULL;
	json_for_each(item, value)
		found = found ?: find_quoted(item, quote);
	return found;
}

int profile_add_line(struct arena *arena, const char *path, const struct json *root,
		     struct error *err)
{
	const char *cause = text_after(text_after(err->message, path), ": ");

	if (!cause)
		return err->code;
	const struct json *value = follow_path(root, cause);
	const char *quote = strchr(cause, '"');
	if (quote)
		value = find_quoted(value, quote + 1) ?: value;
	cause = arena_string(arena, cause);
	return fail_saying(err, err->code, "%s: line %u: %s", path, (unsigned)value->line, cause);
}
