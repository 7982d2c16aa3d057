/* Passes a request on as it comes, and its response back. */
#include "server/front/actions.h"
#include "server/front/replicas.h"

static void release(void *upstream)
{
	upstream_close(upstream);
}

static struct upstream *make_upstream(struct http_request *request)
{
	struct upstream *upstream = request_make_state(request, sizeof(*upstream), release);

	*upstream = (struct upstream)NO_UPSTREAM;
	return upstream;
}

static ssize_t read_body(struct http_request *request, char *bytes, size_t size)
{
	return upstream_read_body(request->state, request, bytes, size);
}

int proxy_respond(struct http_request *request, struct upstream *given, struct error *err)
{
	struct upstream *upstream = given == request->state ? given : make_upstream(request);
	const struct response *response = &upstream->response;

	if (upstream != given) {
		*upstream = *given;
		*given = (struct upstream)NO_UPSTREAM;
	}
	if (response->status == MHD_HTTP_SWITCHING_PROTOCOLS && !request_field(request, "Upgrade"))
		return fail_saying(err, -ECONNREFUSED, "the answer changes the protocol unasked");
	/* The other replica has checked its credentials, so it is not to make room for strangers.
	 */
	if (request->action == &reach_replica && response->status < MHD_HTTP_BAD_REQUEST)
		connection_set_tenant(request->connection, TENANT_OF_REPLICAS);
	if (response->status == MHD_HTTP_SWITCHING_PROTOCOLS)
		upgrade_respond(request);
	else if (response->status == MHD_HTTP_NO_CONTENT ||
		 response->status == MHD_HTTP_NOT_MODIFIED)
		respond_empty(request, response->status);
	else
		respond_by_reading(request, response->status,
				   response->stage == BODY_SIZED ? response->left
								 : MHD_SIZE_UNKNOWN,
				   read_body);
	for_each(field, response->fields)
		if (!field_is_of_connection(field->key))
			response_add_field(request, field->key, field->value);
	return 0;
}

static int begin_at_port(struct http_request *request, struct error *err)
{
	struct upstream *upstream = make_upstream(request);

	return upstream_dial_port(upstream, request, err)
		       ?: upstream_send_head(upstream, request, "", NULL, err);
}

static int begin_at_replica(struct http_request *request, struct error *err)
{
	struct upstream *upstream = make_upstream(request);

	return upstream_dial_replica(upstream, request, request->replica, err)
		       ?: upstream_send_head(upstream, request, FORWARDED_LINE, NULL, err);
}

static int pass_body(struct http_request *request, const char *bytes, size_t size,
		     struct error *err)
{
	return upstream_send_body(request->state, request, bytes, size, err);
}

static int finish(struct http_request *request, struct error *err)
{
	return pass_body(request, "", 0, err)
		       ?: upstream_read_head(request->state, request, err)
		       ?: proxy_respond(request, request->state, err);
}

const struct action reach_port = {finish, begin_at_port, pass_body};
const struct action reach_replica = {finish, begin_at_replica, pass_body};
