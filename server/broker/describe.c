/* An entry as a client may see it. */
#include "base/clock.h"
#include "server/broker/entry.h"

bool entry_is_alive(struct arena *arena, const struct server *server, const struct entry *entry,
		    bool *is_asleep)
{
	auto_container struct container container = NO_CONTAINER;
	const char *root = server->call->global->root;
	enum container_status status = STATUS_STOPPED;

	if (*entry->id == SNAPSHOT_ID_MARK)
		return true;
	if (!entry->is_paused && !entry->pauses_at_end && clock_wall_ms() >= entry->ends_at)
		return false;
	int opened =
		container_open(arena, root, entry->id, UNLOCKED, &container, &(struct error){});
	if (opened == 0)
		status = container_status(&container);
	if (is_asleep)
		*is_asleep = status != STATUS_RUNNING;
	/* When in doubt it is, since the sweep removes what is not. */
	return status != STATUS_STOPPED || (opened < 0 && opened != -ENOENT) ||
	       (opened == 0 && session_can_keep_disk(&container)) ||
	       session_find_waiting(arena, root, entry->id, &(struct waiting_session){});
}

void entry_describe(const struct entry *entry, bool with_tokens, struct packet *answer)
{
	const struct {
		enum field field;
		uint64_t value;
	} numbers[] = {
		{FIELD_STARTED_AT, entry->started_at},
		{FIELD_ENDS_AT, entry->ends_at},
		{FIELD_MILLICPUS, entry->millicpus},
		{FIELD_MEMORY, entry->memory},
		{FIELD_DISK, entry->disk},
		{FIELD_PAUSES_AT_END, entry->pauses_at_end},
		{FIELD_AUTO_RESUME, entry->resumes_itself},
		{FIELD_IS_PUBLIC, entry->is_public},
		{FIELD_HAS_ALLOW_LIST, entry->network.has_allow_list},
		{FIELD_IS_PAUSED, entry->is_paused},
	};

	packet_add_text(answer, FIELD_ID, entry->id);
	packet_add_text(answer, FIELD_TEMPLATE, entry->template);
	packet_add_text(answer, FIELD_NAME, entry->name);
	packet_add_text(answer, FIELD_SOURCE, entry->source);
	for_each_in_array(number, numbers)
		packet_add_number(answer, number->field, (int64_t)number->value);
	packet_add_list(answer, FIELD_METADATA, &entry->metadata);
	packet_add_list(answer, FIELD_ALLOW, &entry->network.allow);
	packet_add_list(answer, FIELD_DENY, &entry->network.deny);
	for_each(rule, entry->network.rules)
		packet_add_text(answer, FIELD_RULE_HOST, rule->key);
	if (!with_tokens)
		return;
	packet_add_text(answer, FIELD_ACCESS_TOKEN, entry->access_token);
	packet_add_text(answer, FIELD_TRAFFIC_TOKEN, entry->traffic_token);
}
