/* The list of what a profile changed or refused, in the words that `explain` prints. */
#include <inttypes.h>

#include "spec/tightener.h"

#define LONGEST_SPELLING 400

STRUCT_SCHEMA(change_schema, struct change) = {
	SCHEMA_FIELD(struct change, field, "field", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct change, asked, "asked", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct change, given, "given", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct change, reason, "reason", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct change, refused, "refused", schema_bool),
	{},
};
const struct schema change_list_schema = SCHEMA_ARRAY(change_schema);

void note_change(struct tightener *t, const char *field, const char *asked, const char *given,
		 const char *reason)
{
	*array_push(t->arena, t->changes) = (struct change){field, asked, given, reason};
}

void note_deliberate(struct tightener *t)
{
	t->changes->items[t->changes->count - 1].was_deliberate = true;
}

string_list spell_deliberate_changes(struct arena *arena, const struct profile *profile,
				     const change_list *changes)
{
	string_list sentences = {};

	for_each(change, *changes)
		if (change->was_deliberate)
			*array_push(arena, &sentences) = arena_printf(
				arena,
				"%s: the profile %s gives %s in place of %s (%s); see runcage-profile(5)",
				change->field, profile->name, change->given, change->asked,
				change->reason);
	return sentences;
}

void note_bad_value(struct tightener *t, const char *field, const char *asked, const char *problem)
{
	*array_push(t->arena, t->changes) =
		(struct change){field, arena_printf(t->arena, "%.*s", LONGEST_SPELLING, asked),
				"refused", arena_string(t->arena, problem), .refused = true};
}

void note_refusal(struct tightener *t, const char *field, const char *asked, const char *reason,
		  const char *way_out)
{
	const char *oci = "use the profile oci (--profile oci, or the runtime runcage-oci)";

	note_bad_value(t, field, asked,
		       arena_printf(t->arena, "%s; to allow it, %s%s%s", reason, way_out ?: "",
				    way_out ? ", or " : "", oci));
}

const char *spell_list(struct arena *arena, const string_list *list)
{
	auto_buffer struct buffer text = {};

	for (size_t i = 0; i < list->count; i++) {
		if (text.size > LONGEST_SPELLING * 3 / 4) {
			buffer_printf(&text, " and %zu more", list->count - i);
			break;
		}
		buffer_add_text(&text, i ? "," : "");
		buffer_add_text(&text, list->items[i]);
	}
	return list->count ? arena_string(arena, buffer_text(&text)) : "none";
}

const char *spell_size(struct arena *arena, uint64_t bytes)
{
	static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
	size_t unit = 0;

	if (bytes == 0)
		return NOT_SET;
	for (; unit + 1 < COUNT_OF(units) && bytes % 1024 == 0; unit++)
		bytes /= 1024;
	return arena_printf(arena, "%" PRIu64 " %s", bytes, units[unit]);
}
