#include "server/front/replicas.h"

#include <sys/random.h>

#include "server/front/actions.h"

/* Only the credentials are checked. */
#define PROBE "probe"
#define READ_BYTES (64 << 10)

bool may_ask_replicas(const struct http_request *request)
{
	return settings.replicas > 1 && !request_field(request, FORWARDED_FIELD);
}

bool replica_choose(struct http_request *request, int replica)
{
	if (!may_ask_replicas(request) || replica < 0 || replica >= (int)settings.replicas ||
	    replica == (int)settings.replica)
		return false;
	request->replica = replica;
	request->action = &reach_replica;
	return true;
}

int replica_for(const char *text)
{
	return (int)((text_hash(text, strlen(text)) >> 16) % (settings.replicas ?: 1));
}

static int ask(struct http_request *request, unsigned replica, const char *line,
	       const struct buffer *body, struct upstream *upstream, struct error *err)
{
	return upstream_dial_replica(upstream, request, replica, err)
		       ?: upstream_send_head(upstream, request, line, body, err)
		       ?: upstream_read_head(upstream, request, err);
}

/* Each of the others once, from a random one on, so that none gets all that is too much here. */
static unsigned other(unsigned start, unsigned turn)
{
	return (settings.replica + 1 +
		(start % settings.replicas + turn) % (settings.replicas - 1)) %
	       settings.replicas;
}

static int answer_probe(struct http_request *request, struct error *err)
{
	(void)err;
	return respond_empty(request, MHD_HTTP_NO_CONTENT);
}

int replica_follow_signature(struct http_request *request, int result, struct error *err)
{
	static const struct action probe = {answer_probe};

	if (result == 0 && text_is(request_field(request, FORWARDED_FIELD), PROBE))
		request->action = &probe;
	if (result != NOT_AUTHENTICATED || !request_query(request, "signature") ||
	    !may_ask_replicas(request))
		return result;
	for (unsigned turn = 0; turn + 1 < settings.replicas; turn++) {
		auto_upstream struct upstream upstream = NO_UPSTREAM;
		if (ask(request, other(0, turn), FORWARDED_FIELD ": " PROBE "\r\n",
			&(struct buffer){}, &upstream, err) == 0 &&
		    upstream.response.status == MHD_HTTP_NO_CONTENT)
			return !replica_choose(request, (int)other(0, turn));
	}
	return err->code;
}

int replica_pass_on(struct http_request *request, unsigned replica, struct error *err)
{
	auto_upstream struct upstream upstream = NO_UPSTREAM;

	return ask(request, replica, FORWARDED_LINE, &request->body, &upstream, err)
		       ?: proxy_respond(request, &upstream, err);
}

int replicas_try(struct http_request *request, struct error *err)
{
	unsigned start = 0;
	struct error failure;

	if ((err->code != SERVER_IS_FULL && err->code != -ENOENT) || !may_ask_replicas(request))
		return err->code;
	(void)!getrandom(&start, sizeof(start), GRND_INSECURE);
	for (unsigned turn = 0; turn + 1 < settings.replicas; turn++) {
		auto_upstream struct upstream upstream = NO_UPSTREAM;
		const unsigned *status = &upstream.response.status;
		if (ask(request, other(start, turn), FORWARDED_LINE, &request->body, &upstream,
			&failure) < 0)
			/* It may be the one that has the snapshot. */
			*err = err->code == -ENOENT ? failure : *err;
		else if (*status == MHD_HTTP_SERVICE_UNAVAILABLE)
			(void)fail_saying(err, SERVER_IS_FULL,
					  "no replica has room for that sandbox");
		else if (*status != MHD_HTTP_NOT_FOUND)
			return proxy_respond(request, &upstream, err);
	}
	return err->code;
}

static int add_list(struct http_request *request, unsigned replica, struct json *list,
		    struct error *err)
{
	auto_upstream struct upstream upstream = NO_UPSTREAM;
	auto_buffer struct buffer text = {};
	struct json *theirs;
	ssize_t size = 1;

	if (ask(request, replica, FORWARDED_LINE, &request->body, &upstream, err) < 0)
		return err->code;
	while (size > 0 && text.size <= JSON_MAX_BYTES) {
		size = upstream_read_body(&upstream, request, buffer_reserve(&text, READ_BYTES),
					  READ_BYTES);
		buffer_commit(&text, size > 0 ? size : 0);
	}
	if (upstream.response.status != MHD_HTTP_OK ||
	    json_parse(&request->arena, "", text.bytes, text.size, &theirs, err) < 0)
		return fail_saying(err, SERVER_IS_FULL, "replica %u gives no list", replica);
	for (struct json *item = theirs->first, *next; item; item = next) {
		next = item->next;
		item->next = NULL;
		json_attach(list, NULL, item);
	}
	return 0;
}

/* A list that silently lacked a replica's sandboxes would say that they are gone. */
int replicas_add_lists(struct http_request *request, struct json *list, struct error *err)
{
	for (unsigned turn = 0; may_ask_replicas(request) && turn + 1 < settings.replicas; turn++)
		if (add_list(request, other(0, turn), list, err) < 0)
			return err->code;
	return 0;
}
