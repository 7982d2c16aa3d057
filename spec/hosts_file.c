#include "spec/hosts_file.h"

#include <stdio.h>

#include "base/text.h"

struct word {
	const char *start;
	int size;
};

static bool next_word(const char **cursor, struct word *word)
{
	word->start = *cursor + strspn(*cursor, " \t\r");
	word->size = (int)strcspn(word->start, " \t\r\n#");
	*cursor = word->start + word->size;
	return word->size > 0;
}

static const char *next_line(const char *cursor)
{
	cursor = strchrnul(cursor, '\n');
	return *cursor ? cursor + 1 : cursor;
}

size_t hosts_file_find(const char *text, const char *name, struct ip_address *addresses,
		       size_t most)
{
	char listed[HOST_NAME_SIZE], spelling[INET6_ADDRSTRLEN + 1];
	struct word address, word;
	size_t count = 0;

	for (; *text && count < most; text = next_line(text)) {
		bool named = false;

		next_word(&text, &address);
		while (next_word(&text, &word))
			named |= host_name_normalize(word.start, word.size, listed) &&
				 text_is(listed, name);
		snprintf(spelling, sizeof(spelling), "%.*s", address.size, address.start);
		if (named && ip_address_parse(spelling, &addresses[count]))
			count++;
	}
	return count;
}

void hosts_file_without_allowed(const char *text, const struct egress_rules *rules,
				struct buffer *out)
{
	char name[HOST_NAME_SIZE];
	struct word address, word;

	for (; *text; text = next_line(text)) {
		size_t kept = 0;

		next_word(&text, &address);
		while (next_word(&text, &word)) {
			if (host_name_normalize(word.start, word.size, name) &&
			    !text_is(name, "localhost") && egress_allows_name(rules, name))
				continue;
			if (kept++ == 0)
				buffer_add(out, address.start, address.size);
			buffer_printf(out, " %.*s", word.size, word.start);
		}
		if (kept > 0)
			buffer_add_text(out, "\n");
	}
}
