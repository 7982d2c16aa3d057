/* Annotations may come from the image, so they can lower a limit and do nothing else. */
#include <inttypes.h>

#include "spec/tightener.h"

static const char *annotation_field(struct tightener *t, const char *key)
{
	return arena_printf(t->arena, "annotations[%s]", key);
}

void read_ceilings(struct tightener *t, const string_map *annotations)
{
	const struct {
		const char *key;
		enum limit_unit unit;
		uint64_t *ceiling;
	} limits[] = {
		{"org.runcage.memory", LIMIT_BYTES, &t->ceilings.memory},
		{"org.runcage.cpus", LIMIT_MILLICPUS, &t->ceilings.millicpus},
		{"org.runcage.pids", LIMIT_COUNT, &t->ceilings.pids},
		{TIMEOUT_ANNOTATION, LIMIT_MILLISECONDS, &t->ceilings.timeout_ms},
	};

	t->ceilings = t->profile->ceilings;
	for_each_in_array(limit, limits) {
		const char *value = string_map_get(annotations, limit->key);
		struct error problem;
		uint64_t amount = 0;
		if (value && limit_parse(limit->unit, value, &amount, &problem) < 0)
			note_bad_value(t, annotation_field(t, limit->key), "this value",
				       problem.message);
		else
			*limit->ceiling = limit_tighter(*limit->ceiling, amount);
	}
}

static void settle_timeout(struct tightener *t)
{
	const char *asked = string_map_get(&t->config->annotations, TIMEOUT_ANNOTATION);
	uint64_t given = limit_tighter(t->profile->limits.timeout_ms, t->ceilings.timeout_ms);

	if (given == 0 || given == config_timeout_ms(t->config))
		return;
	const char *text = given % 1000 ? arena_printf(t->arena, "%" PRIu64 "ms", given)
					: arena_printf(t->arena, "%" PRIu64 "s", given / 1000);
	string_map_set(t->arena, &t->config->annotations, TIMEOUT_ANNOTATION, text);
	note_change(t, annotation_field(t, TIMEOUT_ANNOTATION), asked ?: NOT_SET, text,
		    "the profile's time limit");
}

uint64_t config_timeout_ms(const struct oci_config *config)
{
	const char *text = string_map_get(&config->annotations, TIMEOUT_ANNOTATION);
	struct error ignored;
	uint64_t timeout;

	return text && limit_parse(LIMIT_MILLISECONDS, text, &timeout, &ignored) == 0 ? timeout : 0;
}

static const char *reason_to_drop(const struct tightener *t, const char *key)
{
	if (text_is(key, "org.runcage.paused"))
		return "only runcage says whether a container is paused";
	if (t->profile->hardened && text_after(key, "org.systemd."))
		return "a systemd property could lift any limit";
	if (t->profile->hardened && text_after(key, "org.criu."))
		return "CRIU runs as root, and its options can name programs";
	return NULL;
}

/* A misspelt limit is no limit. It is not refused, since a later runcage may know the name. */
static void warn_if_unknown(const char *key)
{
	static const char *const known[] = {"memory",  "cpus",	     "pids",
					    "timeout", "idle-pause", "warm-start"};
	const char *name = text_after(key, "org.runcage."), *nearest = known[0];

	/* A container's name follows. */
	if (!name || text_after(name, "idle-pause."))
		return;
	for_each_in_array(other, known)
		if (text_distance(name, *other) < text_distance(name, nearest))
			nearest = *other;
	if (!text_is(name, nearest))
		warning("the annotation %.100s is unknown, and has no effect; "
			"did you mean org.runcage.%s?",
			key, nearest);
}

void tighten_annotations(struct tightener *t)
{
	string_map *annotations = &t->config->annotations;
	size_t kept = 0;

	for_each(pair, *annotations) {
		const char *reason = reason_to_drop(t, pair->key);
		if (reason) {
			note_change(t, annotation_field(t, pair->key), pair->value, "removed",
				    reason);
			continue;
		}
		warn_if_unknown(pair->key);
		annotations->items[kept++] = *pair;
	}
	annotations->count = kept;
	settle_timeout(t);
}
