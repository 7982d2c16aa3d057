/* Parses a command's options from its tables, and prints them for --help. */

#include <limits.h>

#include "base/number.h"
#include "cli/command.h"
#include "cli/output.h"
#include "spec/mount_options.h"

#define HELP_COLUMN 30

struct option_parser {
	const struct command *command;
	struct invocation *call;
	const string_list *words;
	size_t next;
};

static const struct option_spec *find_option(const struct option_spec *specs, const char *name,
					     size_t length)
{
	for (; specs && specs->name; specs++) {
		if (length == 1 && specs->letter == name[0])
			return specs;
		if (strlen(specs->name) == length && memcmp(specs->name, name, length) == 0)
			return specs;
	}
	return NULL;
}

static int store_number(const struct option_spec *spec, const char *value, optional_u64 *number,
			struct error *err)
{
	static const char *const examples[] = {
		[OPTION_COUNT] = "a whole number",
		[OPTION_SIZE] = "a size such as 512M",
		[OPTION_DURATION] = "a duration such as 30s or 1h30m",
	};
	int result = spec->kind == OPTION_SIZE ? parse_size(value, &number->value)
		     : spec->kind == OPTION_DURATION
			     ? parse_duration(value, &number->value)
			     : parse_unsigned(value, INT_MAX, &number->value);

	if (result == -ERANGE)
		return refuse(err, "--%s: %s is out of range", spec->name, value);
	if (result < 0)
		return refuse(err, "--%s: \"%s\" is not %s", spec->name, value,
			      examples[spec->kind]);
	number->set = true;
	return 0;
}

static int store(struct option_parser *parser, const struct option_spec *spec, const char *value,
		 struct error *err)
{
	void *member = (char *)parser->call->options + spec->offset;

	if (spec->kind == OPTION_FLAG) {
		/* The spellings that runc takes. */
		*(bool *)member = !value || option_is_among(value, "true True TRUE t T 1");
		if (!*(bool *)member && !option_is_among(value, "false False FALSE f F 0"))
			return refuse(err, "--%s: \"%s\" is not true or false", spec->name, value);
		return 0;
	}
	if (!value && parser->next == parser->words->count)
		return refuse(err, "--%s needs a value", spec->name);
	if (!value)
		value = parser->words->items[parser->next++];
	if (spec->kind == OPTION_TEXT)
		*(const char **)member = value;
	else if (spec->kind == OPTION_LIST)
		*array_push(parser->call->arena, (string_list *)member) = value;
	else
		return store_number(spec, value, member, err);
	return 0;
}

/* Like runc, takes a name after one dash or two, and its value after "=" or as the next word. */
static int parse_option(struct option_parser *parser, const char *word, struct error *err)
{
	const char *name = word + (word[1] == '-' ? 2 : 1);
	size_t length = strcspn(name, "=");
	const struct option_spec *spec =
		find_option(parser->command->options, name, length)
			?: find_option(parser->command->shared_options, name, length);

	if (spec)
		return store(parser, spec, name[length] ? name + length + 1 : NULL, err);
	if (text_is(name, "help") || text_is(name, "h"))
		return 1;
	return refuse(err, "%s has no option %.*s; see --help", parser->command->name,
		      (int)(name - word + length), word);
}

int options_parse(const struct command *command, const string_list *words, struct invocation *call,
		  struct error *err)
{
	struct option_parser parser = {command, call, words};
	size_t end_after = command->subcommands ? 1 : command->options_end_after;
	bool ended = false;

	call->options = arena_alloc(call->arena, 1, command->options_size);
	call->arguments = (string_list){};
	while (parser.next < words->count) {
		const char *word = words->items[parser.next++];
		bool passing_on = end_after && call->arguments.count >= end_after;

		if (!ended && text_is(word, "--") &&
		    call->arguments.count <= (end_after ?: ANY_NUMBER)) {
			ended = true;
		} else if (ended || passing_on || word[0] != '-' || !word[1]) {
			*array_push(call->arena, &call->arguments) = word;
		} else {
			int result = parse_option(&parser, word, err);
			if (result != 0)
				return result;
		}
	}
	return 0;
}

static void describe(struct buffer *help, const char *term, const char *meaning)
{
	if (strlen(term) > HELP_COLUMN - 4)
		buffer_printf(help, "  %s\n%*s%s\n", term, HELP_COLUMN, "", meaning);
	else
		buffer_printf(help, "  %-*s%s\n", HELP_COLUMN - 2, term, meaning);
}

static void describe_options(struct buffer *help, const struct option_spec *specs)
{
	for (; specs && specs->name; specs++) {
		auto_buffer struct buffer term = {};
		if (!specs->help)
			continue;
		if (specs->letter)
			buffer_printf(&term, "-%c, ", specs->letter);
		buffer_printf(&term, "%s--%s", specs->letter ? "" : "    ", specs->name);
		if (specs->value)
			buffer_printf(&term, " %s", specs->value);
		describe(help, term.bytes, specs->help);
	}
}

int options_print_help(const struct command *command, const char *path, struct error *err)
{
	auto_buffer struct buffer help = {};

	buffer_printf(&help, "Usage: %s [OPTIONS]%s%s\n\n%s\n", path, command->arguments ? " " : "",
		      command->arguments ?: "", command->summary);
	if (command->details)
		buffer_printf(&help, "\n%s\n", command->details);
	if (command->subcommands) {
		buffer_add_text(&help, "\nCommands:\n");
		for (const struct command *const *sub = command->subcommands; *sub; sub++)
			buffer_printf(&help, "  %-14s%s\n", (*sub)->name, (*sub)->summary);
	}
	buffer_add_text(&help, "\nOptions:\n");
	describe_options(&help, command->options);
	describe_options(&help, command->shared_options);
	describe(&help, "-h, --help", "show this help");
	return print_text(&help, err);
}
