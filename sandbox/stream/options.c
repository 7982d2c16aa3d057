/* The numbers, and then strings: three, the variables, an empty one, and the command. */
#include "sandbox/stream/options.h"

#include <string.h>

static void add_string(struct buffer *text, const char *string)
{
	buffer_add(text, string, strlen(string) + 1);
}

void request_options_write(const struct request_options *options, struct buffer *text)
{
	buffer_add(text, &options->numbers, sizeof(options->numbers));
	add_string(text, options->job ?: "");
	add_string(text, options->folder ?: "");
	add_string(text, options->user ?: "");
	for_each(entry, options->variables)
		add_string(text, *entry);
	add_string(text, "");
	for_each(word, options->command)
		add_string(text, *word);
}

/* NULL for an empty one, and at the end. A buffer has a NUL after its last byte. */
static const char *take_string(const struct buffer *text, size_t *at)
{
	const char *string = *at < text->size ? text->bytes + *at : "";

	*at += strlen(string) + 1;
	return *string ? string : NULL;
}

bool request_options_read(struct arena *arena, const struct buffer *text,
			  struct request_options *options)
{
	size_t at = sizeof(options->numbers);

	*options = (struct request_options){};
	if (text->size < at)
		return false;
	memcpy(&options->numbers, text->bytes, at);
	options->job = take_string(text, &at);
	options->folder = take_string(text, &at);
	options->user = take_string(text, &at);
	for (const char *entry; (entry = take_string(text, &at));)
		*array_push(arena, &options->variables) = entry;
	while (at < text->size)
		*array_push(arena, &options->command) = take_string(text, &at) ?: "";
	return at == text->size;
}

void variables_set(struct arena *arena, string_list *variables, const char *entry)
{
	size_t length = strcspn(entry, "=") + 1;

	for_each(present, *variables) {
		if (strncmp(*present, entry, length) == 0) {
			*present = entry;
			return;
		}
	}
	*array_push(arena, variables) = entry;
}
