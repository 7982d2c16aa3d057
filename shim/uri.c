#include "shim/uri.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

static const struct {
	const char *prefix;
	enum uri_scheme scheme;
	bool confirms;
} schemes[] = {
	{"fifo://", URI_FIFO},
	{"file://", URI_FILE},
	{"binary://", URI_BINARY},
	{"binary-v2://", URI_BINARY, true},
};

/* Undoes %XX in place. False for a bad escape, and for one that stands for NUL. */
static bool unescape(char *text, bool in_query)
{
	char *out = text;

	for (const char *in = text; *in; in++, out++) {
		if (*in != '%') {
			*out = (char)(in_query && *in == '+' ? ' ' : *in);
			continue;
		}
		if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]))
			return false;
		*out = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
		if (!*out)
			return false;
		in += 2;
	}
	*out = '\0';
	return true;
}

static bool split_query(struct arena *arena, char *query, string_list *arguments)
{
	while (query) {
		char *value = strsep(&query, "&"), *key = strsep(&value, "=");
		if (!unescape(key, true) || (value && !unescape(value, true)))
			return false;
		if (!*key && !value)
			continue;
		*array_push(arena, arguments) = key;
		*array_push(arena, arguments) = value ?: "";
	}
	return true;
}

int uri_parse(struct arena *arena, const char *text, struct uri *uri, struct error *err)
{
	*uri = (struct uri){*text ? URI_FIFO : URI_NONE, text};
	if (*text == '/' || !strstr(text, "://"))
		return 0;

	for_each_in_array(known, schemes) {
		const char *rest = text_after(text, known->prefix);
		if (!rest)
			continue;
		char *query = arena_string(arena, rest), *path = strsep(&query, "?");
		*uri = (struct uri){known->scheme, path, .confirms = known->confirms};
		if (*path != '/' || !unescape(path, false) ||
		    !split_query(arena, query, &uri->arguments))
			return refuse(err, "stream %s: not a valid URI with an absolute path",
				      text);
		return 0;
	}
	return refuse(err, "stream %s: only fifo://, file://, binary:// and binary-v2:// are known",
		      text);
}
