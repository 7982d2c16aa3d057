/* The lists of sandboxes and snapshots: filtered, joined with the other replicas', and paged. */
#include "base/number.h"
#include "server/front/e2b/e2b.h"
#include "server/front/replicas.h"

#define DEFAULT_PAGE 100

/* The SDKs encode each side, then the pair, and then the query, which the library has undone. */
static const char *decode_twice(struct arena *arena, const char *text)
{
	char *copy = arena_string(arena, text ?: "");

	for (char *plus; (plus = strchr(copy, '+'));)
		*plus = ' ';
	MHD_http_unescape(copy);
	MHD_http_unescape(copy);
	return copy;
}

static bool has_metadata(struct arena *arena, const struct json *detail, const char *filter)
{
	for (char *rest = arena_string(arena, filter ?: ""), *value;
	     (value = strsep(&rest, "&"));) {
		const char *key = decode_twice(arena, strsep(&value, "="));
		if (*key && !text_is(json_get_text(json_get(detail, "metadata"), key),
				     decode_twice(arena, value)))
			return false;
	}
	return true;
}

static bool is_wanted(const struct http_request *request, const char *filter, const char *value)
{
	const char *wanted = request_query(request, filter);

	return !wanted || text_is(wanted, value);
}

static struct json *pick_sandbox(struct http_request *request, const struct packet *description)
{
	struct json *detail = detail_to_json(request, description);
	const char *after = request_query(request, "startedAfter");
	/* The first version knew no paused ones. */
	const char *states = request_query(request, "state")
				     ?: text_is(request->path, "/sandboxes") ? "running"
									     : NULL;

	return has_metadata(&request->arena, detail, request_query(request, "metadata")) &&
			       (!states || strstr(states, json_get_text(detail, "state"))) &&
			       (!after || strcmp(json_get_text(detail, "startedAt"), after) >= 0) &&
			       is_wanted(request, "template", json_get_text(detail, "templateID"))
		       ? detail
		       : NULL;
}

static struct json *pick_snapshot(struct http_request *request, const struct packet *description)
{
	return is_wanted(request, "sandboxID", packet_text(description, FIELD_SOURCE)) &&
			       is_wanted(request, "name", packet_text(description, FIELD_NAME))
		       ? snapshot_to_json(request, description)
		       : NULL;
}

struct row {
	/* Its time and its id, which is also the token of the page that follows it. */
	const char *place;
	struct json *item;
};

static int compare_rows(const void *one, const void *other)
{
	return strcmp(((const struct row *)one)->place, ((const struct row *)other)->place);
}

static int respond_with_page(struct http_request *request, struct json *all, const char *id_key,
			     struct error *err)
{
	const char *after = request_query(request, "nextToken"),
		   *limit = request_query(request, "limit");
	const int direction = text_is(request_query(request, "order"), "asc") ? 1 : -1;
	struct arena *arena = &request->arena;
	struct json *page = json_add(arena, NULL, NULL, JSON_ARRAY);
	uint64_t room = text_is(request->path, "/sandboxes") ? UINT32_MAX : DEFAULT_PAGE;
	ARRAY(struct row) rows = {};

	if (limit && (parse_unsigned(limit, UINT32_MAX, &room) < 0 || !room))
		return refuse(err, "limit is not a number from 1 up");
	for (struct json *item = all->first; item; item = item->next) {
		const char *place =
			arena_printf(arena, "%s-%s", json_get_text(item, "startedAt") ?: "",
				     json_get_text(item, id_key) ?: "");
		if (!after || direction * strcmp(place, after) > 0)
			*array_push(arena, &rows) = (struct row){place, item};
	}
	if (rows.count)
		qsort(rows.items, rows.count, sizeof(struct row), compare_rows);
	/* The replica that has asked needs one more, to see that there is another page. */
	room += request_field(request, FORWARDED_FIELD) != NULL;
	for (size_t i = 0; i < rows.count && i < room; i++) {
		const struct row *row = &rows.items[direction > 0 ? i : rows.count - 1 - i];
		row->item->next = NULL;
		json_attach(page, NULL, row->item);
		after = row->place;
	}
	respond_json(request, MHD_HTTP_OK, page);
	if (rows.count > room)
		response_add_field(request, "X-Next-Token", after);
	return 0;
}

static int list(struct http_request *request, enum order_kind kind, struct error *err)
{
	struct json *all = json_add(&request->arena, NULL, NULL, JSON_ARRAY);
	auto_packet struct packet answer = {};

	if (request_ask(request, &(struct packet){kind}, &answer, err) < 0)
		return err->code;
	const packet_array items = answer_items(&request->arena, &answer);
	for_each(item, items) {
		struct json *picked =
			(kind == ORDER_LIST ? pick_sandbox : pick_snapshot)(request, item);
		if (picked)
			json_attach(all, NULL, picked);
	}
	return replicas_add_lists(request, all, err)
		       ?: respond_with_page(request, all,
					    kind == ORDER_LIST ? "sandboxID" : "snapshotID", err);
}

static int of_sandboxes(struct http_request *request, struct error *err)
{
	return list(request, ORDER_LIST, err);
}

static int of_snapshots(struct http_request *request, struct error *err)
{
	return list(request, ORDER_LIST_SNAPSHOTS, err);
}

const struct action list_sandboxes = {of_sandboxes}, list_snapshots = {of_snapshots};
