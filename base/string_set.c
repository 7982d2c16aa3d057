#include "base/string_set.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *one, const void *other)
{
	return strcmp(one, other);
}

bool string_set_has(const struct string_set *set, const char *text)
{
	return tfind(text, &set->tree, compare) != NULL;
}

bool string_set_add(struct string_set *set, const char *text)
{
	if (string_set_has(set, text))
		return false;
	if (!tsearch(text, &set->tree, compare))
		abort();
	return true;
}

static void keep(void *text)
{
	(void)text;
}

void string_set_release(struct string_set *set)
{
	tdestroy(set->tree, keep);
	set->tree = NULL;
}
