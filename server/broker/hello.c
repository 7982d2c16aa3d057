/* Who a request is from, and what it may reach. All that keeps one key from another is here. */
#include "base/clock.h"
#include "base/number.h"
#include "server/broker/worker.h"

static int reject(struct error *err, const char *why)
{
	return fail_saying(err, NOT_AUTHENTICATED, "%s", why);
}

/* A signed URL names no sandbox, so each one's token is tried. */
static int find_signer(struct client *client, const char *signature, struct error *err)
{
	const struct packet *order = &client->order;
	const char *expiry = packet_text(order, FIELD_EXPIRY);
	const char *user = packet_text(order, FIELD_USER);
	const string_list ids = entry_ids(client->arena, client->server, SANDBOX_ID_MARK, NULL);
	uint64_t seconds = UINT64_MAX;

	if (expiry && parse_unsigned(expiry, INT64_MAX, &seconds) < 0)
		return reject(err, "the signature's expiry is not a number");
	if (seconds < (uint64_t)clock_wall_ms() / 1000)
		return reject(err, "the signature has expired");
	for_each(id, ids) {
		auto_arena struct arena scratch = {};
		auto_entry struct entry entry = NO_ENTRY;
		if (entry_open(&scratch, client->server, *id, &entry, err) < 0)
			continue;
		const char *text = arena_printf(
			&scratch, "%s:%s:%s:%s%s%s", packet_text(order, FIELD_PATH) ?: "",
			packet_text(order, FIELD_OPERATION) ?: "", user ?: "", entry.access_token,
			expiry ? ":" : "", expiry ?: "");
		if (!secret_equals(signature, signature_of(&scratch, text)))
			continue;
		client->is_signed = true;
		client->signed_user = user ? arena_string(client->arena, user) : NULL;
		return entry_open(client->arena, client->server, *id, &client->entry, err);
	}
	return reject(err, "the signature is not valid");
}

static enum access access_by_token(const struct packet *order, const struct entry *entry)
{
	if (secret_equals(packet_text(order, FIELD_ACCESS_TOKEN), entry->access_token))
		return ACCESS_SANDBOX;
	if (secret_equals(packet_text(order, FIELD_TRAFFIC_TOKEN), entry->traffic_token))
		return ACCESS_CONTEXTS;
	return entry->is_public ? ACCESS_PORTS : ACCESS_NONE;
}

static int find_sandbox(struct client *client, const char *id, struct error *err)
{
	const struct packet *order = &client->order;
	struct entry *entry = &client->entry;
	bool has_token =
		packet_text(order, FIELD_ACCESS_TOKEN) || packet_text(order, FIELD_TRAFFIC_TOKEN);
	int result = *id == SANDBOX_ID_MARK
			     ? entry_open(client->arena, client->server, id, entry, err)
			     : entry_fail_missing(id, err);

	if (client->owner)
		return result
			       ?: text_is(entry->owner, client->owner)
				  ? 0
				  : entry_fail_missing(id, err);
	if (result < 0 && has_token)
		return result;
	client->access = result < 0 ? ACCESS_NONE : access_by_token(order, entry);
	if (client->access && client->access >= packet_number(order, FIELD_ACCESS))
		return 0;
	return reject(err, has_token ? "the token is not good for that"
				     : "the request has neither a key nor a token");
}

static int identify(struct client *client, struct error *err)
{
	const struct packet *order = &client->order;
	const char *key = packet_text(order, FIELD_KEY), *id = packet_text(order, FIELD_ID);
	const char *signature = packet_text(order, FIELD_SIGNATURE);
	const char *request_key = packet_text(order, FIELD_REQUEST_KEY);

	if (signature)
		return find_signer(client, signature, err);
	if (!key)
		return id ? find_sandbox(client, id, err)
			  : reject(err, "the request has no API key");
	client->owner = digest_of(client->arena, key);
	if (keys_find(client->server, client->owner) < 0)
		return reject(err, "the API key is not valid");
	client->access = ACCESS_KEY;
	if (!id && request_key)
		id = entry_new_id(client->arena, client->server, SANDBOX_ID_MARK, client->owner,
				  request_key);
	return id ? find_sandbox(client, id, err) : 0;
}

static int admit(struct client *client, struct error *err)
{
	const struct entry *entry = &client->entry;

	if (identify(client, err) < 0)
		return err->code;
	/* Tokens end with the key that obtained them. */
	int tenant = keys_find(client->server, client->owner ?: entry->owner);
	if (tenant < 0)
		return reject(err, "the key of this sandbox has been withdrawn");
	if (entry->id && !entry_is_alive(client->arena, client->server, entry, NULL))
		return entry_fail_missing(entry->id, err);
	packet_add_number(&client->answer, FIELD_TENANT, tenant);
	if (entry->id && client->access == ACCESS_KEY)
		entry_describe(entry, true, &client->answer);
	return 0;
}

int order_hello(struct client *client, struct error *err)
{
	if (client->access || client->is_signed)
		return refuse(err, "a request has one set of credentials");
	if (client->server->only) {
		client->access = ACCESS_SANDBOX;
		client->entry.id = client->server->only;
		return 0;
	}
	if (admit(client, err) == 0)
		return 0;
	entry_close(&client->entry);
	client->entry = (struct entry)NO_ENTRY;
	client->access = ACCESS_NONE;
	client->is_signed = false;
	client->owner = NULL;
	return err->code;
}
