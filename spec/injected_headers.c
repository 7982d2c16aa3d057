#include "spec/injected_headers.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

/* These say where a request goes, or where it ends. */
static const char *const reserved[] = {"Connection", "Content-Length",	  "Expect", "Host", "TE",
				       "Trailer",    "Transfer-Encoding", "Upgrade"};

const struct injection_rule *injection_rule_for(const injection_rules *rules, const char *name,
						uint16_t port)
{
	for_each(rule, *rules)
		if (rule->host.port == port && host_rule_covers(&rule->host, name))
			return rule;
	return NULL;
}

int injection_rules_parse(struct arena *arena, const string_map *files, injection_rules *rules,
			  struct error *err)
{
	if (files->count > MAX_INJECTED_HOSTS)
		return refuse(err, "there can be at most %d hosts", MAX_INJECTED_HOSTS);
	for_each(entry, *files) {
		const char *given = entry->key;
		struct egress_rules parsed;

		if (egress_rules_parse(arena, &(string_list){&given, 1}, &(string_list){}, &parsed,
				       err) < 0)
			return err->code;
		if (!entry->value || entry->value[0] != '/')
			return refuse(err, "%s needs the absolute path of a file with its headers",
				      given);
		for_each(host, parsed.hosts) {
			if (host->subdomains)
				return refuse(err, "%s: a secret needs each host's whole name",
					      given);
			if (injection_rule_for(rules, host->name, host->port))
				return refuse(
					err,
					"%s:%u is given twice, counting the profile and the options",
					host->name, host->port);
			*array_push(arena, rules) =
				(struct injection_rule){*host, entry - files->items};
		}
	}
	return 0;
}

bool is_token_letter(char letter)
{
	return isalnum((unsigned char)letter) || (letter && strchr("!#$%&'*+-.^_`|~", letter));
}

static char *trim(char *text)
{
	char *start = text + strspn(text, BLANKS), *end = start + strlen(start);

	while (end > start && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return start;
}

/* Returns what is wrong with it, or NULL. */
static const char *split_line(char *line, struct string_pair *header)
{
	for (const unsigned char *letter = (void *)line; *letter; letter++)
		if (*letter > '~' || (*letter < ' ' && *letter != '\t'))
			return "it has a control character, or one beyond ASCII such as a curly quote";

	const char *name = trim(strsep(&line, ":"));
	*header = (struct string_pair){name, line ? trim(line) : ""};
	while (is_token_letter(*name))
		name++;
	if (*name || !*header->key || !*header->value)
		return "expected NAME: VALUE, as in Authorization: Bearer KEY";
	for_each_in_array(word, reserved)
		if (strcasecmp(header->key, *word) == 0)
			return "that header says where a request goes or ends, and cannot be set";
	return NULL;
}

int header_file_parse(struct arena *arena, const char *path, const char *text, size_t size,
		      string_map *headers, struct error *err)
{
	char *rest = arena_copy(arena, text, size);

	if (strlen(rest) != size)
		return refuse(err, "%s has a NUL byte, as UTF-16 does; save it as UTF-8", path);
	rest += text_after(rest, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	for (int number = 1; *rest; number++) {
		char *line = rest, *end = line + strcspn(line, "\r\n");

		rest = end + (text_after(end, "\r\n") ? 2 : *end != '\0');
		*end = '\0';
		line = trim(line);
		if (!*line || *line == '#')
			continue;
		struct string_pair header = {};
		const char *fault = split_line(line, &header);
		for_each(earlier, *headers)
			if (!fault && strcasecmp(earlier->key, header.key) == 0)
				fault = "an earlier line has that header; keep one of them";
		*array_push(arena, headers) = header;
		if (fault)
			return refuse(err, "%s: line %d: %s", path, number, fault);
	}
	return headers->count ? 0 : refuse(err, "%s has no line NAME: VALUE", path);
}
