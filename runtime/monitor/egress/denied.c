#include "runtime/monitor/egress/denied.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"

static bool is_same(const struct egress_report *one, const struct egress_report *other)
{
	return one->port == other->port && text_is(one->host, other->host) &&
	       text_is(one->reason, other->reason);
}

void denied_hosts_note(struct denied_hosts *denied, const struct egress_report *report)
{
	size_t at = 0;

	if (!denied->reports && !(denied->reports = calloc(MAX_DENIED, sizeof(*report))))
		return;
	while (at < denied->count && !is_same(&denied->reports[at], report))
		at++;
	if (at == MAX_DENIED)
		at = 0;
	if (at < denied->count)
		memmove(&denied->reports[at], &denied->reports[at + 1],
			(--denied->count - at) * sizeof(*report));
	denied->reports[denied->count++] = *report;
}

void denied_hosts_write(const struct denied_hosts *denied, int64_t since_us, int file)
{
	auto_arena struct arena arena = {};
	struct json *list = json_add(&arena, NULL, NULL, JSON_ARRAY);

	for (size_t i = 0; i < denied->count; i++) {
		const struct egress_report *report = &denied->reports[i];
		if (report->sent_at < since_us)
			continue;
		struct json *item = json_add(&arena, list, NULL, JSON_OBJECT);
		json_add_text(&arena, item, "host", report->host);
		if (report->port)
			json_add_unsigned(&arena, item, "port", report->port);
		else
			json_add(&arena, item, "port", JSON_NULL);
		json_add_text(&arena, item, "reason", report->reason);
	}
	json_write_fd(list, JSON_COMPACT, file);
}
