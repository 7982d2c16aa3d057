#include "server/front/upstream.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "sandbox/port/port.h"
#include "server/front/certificate.h"

#define READ_BYTES (64 << 10)
#define HANDSHAKE_WITHIN_MS 10000

void upstream_close(struct upstream *upstream)
{
	if (upstream->tls)
		gnutls_deinit(upstream->tls);
	if (upstream->credentials)
		gnutls_certificate_free_credentials(upstream->credentials);
	close_fd(&upstream->socket);
	buffer_release(&upstream->received);
	*upstream = (struct upstream)NO_UPSTREAM;
}

static int open_tls(struct upstream *upstream, const struct http_request *request,
		    struct error *err)
{
	const int64_t deadline = clock_now_ms() + HANDSHAKE_WITHIN_MS;
	int result = gnutls_certificate_allocate_credentials(&upstream->credentials)
			     ?: gnutls_init(&upstream->tls, GNUTLS_CLIENT | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS)
			     ?: gnutls_set_default_priority(upstream->tls)
			     ?: gnutls_credentials_set(upstream->tls, GNUTLS_CRD_CERTIFICATE,
						       upstream->credentials);

	if (result == 0) {
		gnutls_transport_set_int(upstream->tls, upstream->socket);
		while ((result = gnutls_handshake(upstream->tls)) == GNUTLS_E_AGAIN &&
		       link_await(&request->link, upstream->socket,
				  gnutls_record_get_direction(upstream->tls) ? POLLOUT : POLLIN,
				  deadline) == 0)
			continue;
	}
	if (result == 0 && certificate_is_peers(upstream->tls))
		return 0;
	return fail_saying(err, SERVER_IS_FULL,
			   "another replica does not have this one's certificate");
}

int upstream_dial_replica(struct upstream *upstream, const struct http_request *request,
			  unsigned replica, struct error *err)
{
	auto_link struct link link = {-1, request->link.client};
	auto_packet struct packet order = {ORDER_DIAL_PEER};

	packet_add_number(&order, FIELD_REPLICA, replica);
	upstream->socket = link_open(&link, err) ?: link_ask_for_fd(&link, &order, err);
	if (upstream->socket < 0)
		return upstream->socket;
	counters.forwarded++;
	fcntl(upstream->socket, F_SETFL, O_NONBLOCK);
	return settings.certificate ? open_tls(upstream, request, err) : 0;
}

int upstream_dial_port(struct upstream *upstream, struct http_request *request, struct error *err)
{
	auto_packet struct packet order = {ORDER_OPEN_PORT};

	packet_add_number(&order, FIELD_PORT, request->addressee.port);
	upstream->socket = link_ask_for_fd(&request->link, &order, err);
	if (upstream->socket < 0)
		return upstream->socket;
	if (port_await(upstream->socket) < 0)
		return fail_saying(err, -ECONNREFUSED, "nothing listens on port %u of the sandbox",
				   request->addressee.port);
	fcntl(upstream->socket, F_SETFL, O_NONBLOCK);
	return 0;
}

static ssize_t of_tls(ssize_t result)
{
	return result >= 0 ? result : gnutls_error_is_fatal((int)result) ? -ECONNRESET : -EAGAIN;
}

ssize_t upstream_receive(struct upstream *upstream, char *bytes, size_t size)
{
	return upstream->tls ? of_tls(gnutls_record_recv(upstream->tls, bytes, size))
			     : or_errno(recv(upstream->socket, bytes, size, 0));
}

ssize_t upstream_send(struct upstream *upstream, const char *bytes, size_t size)
{
	return upstream->tls ? of_tls(gnutls_record_send(upstream->tls, bytes, size))
			     : or_errno(send(upstream->socket, bytes, size, MSG_NOSIGNAL));
}

/* One that answers early is sent no more, and the rest of the body is dropped. */
static int send_all(struct upstream *upstream, const struct http_request *request,
		    const char *bytes, size_t size, struct error *err)
{
	while (size && !upstream->is_deaf) {
		ssize_t sent = upstream_send(upstream, bytes, size);
		if (sent >= 0) {
			bytes += sent;
			size -= sent;
		} else if (sent != -EAGAIN) {
			upstream->is_deaf = true;
		} else if (link_await(&request->link, upstream->socket, POLLOUT,
				      clock_now_ms() + STALL_MS) < 0) {
			upstream->is_deaf = wait_readable(upstream->socket, 0) == 0;
			if (!upstream->is_deaf)
				return fail_saying(err, -ETIMEDOUT, "the request was not read");
		}
	}
	return 0;
}

bool field_is_of_connection(const char *name)
{
	static const char *const names[] = {
		"Connection", "Keep-Alive",	   "Proxy-Connection", "TE",
		"Trailer",    "Transfer-Encoding", "Content-Length",   "Expect"};

	for_each_in_array(one, names)
		if (strcasecmp(name, *one) == 0)
			return true;
	return false;
}

/* A workload is not to learn the credentials by which it was reached, under any field's name. */
static bool is_for_server(const struct string_pair *field)
{
	const char *value = text_after(field->value, "Bearer ") ?: field->value;

	return text_after(value, KEY_PREFIX) || text_after(value, TOKEN_PREFIX) ||
	       strncasecmp(field->key, "E2b-", 4) == 0 ||
	       strcasecmp(field->key, FORWARDED_FIELD) == 0;
}

int upstream_send_head(struct upstream *upstream, struct http_request *request, const char *more,
		       const struct buffer *body, struct error *err)
{
	const string_map fields = request_fields(request);
	const char *length = request_field(request, "Content-Length");
	auto_buffer struct buffer head = {};

	if (!field_is_plain(request->method, request->target) || strpbrk(request->target, " \t"))
		return refuse(err, "the request's line is malformed");
	buffer_printf(&head, "%s %s HTTP/1.1\r\n%sConnection: %s\r\n", request->method,
		      request->target, more,
		      request_field(request, "Upgrade") ? "Upgrade" : "close");
	for_each(field, fields) {
		if (!field_is_plain(field->key, field->value))
			return refuse(err, "a field of the request is malformed");
		if (!field_is_of_connection(field->key) && (*more || !is_for_server(field)))
			buffer_printf(&head, "%s: %s\r\n", field->key, field->value);
	}
	upstream->is_chunked = !body && request_field(request, "Transfer-Encoding");
	if (upstream->is_chunked)
		buffer_add_text(&head, "Transfer-Encoding: chunked\r\n");
	else if (body)
		buffer_printf(&head, "Content-Length: %zu\r\n", body->size);
	else if (length)
		buffer_printf(&head, "Content-Length: %s\r\n", length);
	buffer_add_text(&head, "\r\n");
	if (body)
		buffer_add(&head, buffer_text(body), body->size);
	return send_all(upstream, request, head.bytes, head.size, err);
}

int upstream_send_body(struct upstream *upstream, const struct http_request *request,
		       const char *bytes, size_t size, struct error *err)
{
	auto_buffer struct buffer chunk = {};

	if (!upstream->is_chunked)
		return send_all(upstream, request, bytes, size, err);
	buffer_printf(&chunk, "%zx\r\n", size);
	buffer_add(&chunk, bytes, size);
	buffer_add_text(&chunk, "\r\n");
	return send_all(upstream, request, chunk.bytes, chunk.size, err);
}

/* For as long as the client waits: a stream of events may be silent for hours. */
static ssize_t receive_more(struct upstream *upstream, const struct http_request *request)
{
	for (;;) {
		ssize_t size = upstream_receive(
			upstream, buffer_reserve(&upstream->received, READ_BYTES), READ_BYTES);
		if (size > 0)
			buffer_commit(&upstream->received, size);
		if (size != -EAGAIN)
			return size;
		if (link_await(&request->link, upstream->socket, POLLIN, NO_DEADLINE) < 0)
			return -ECANCELED;
	}
}

int upstream_read_head(struct upstream *upstream, struct http_request *request, struct error *err)
{
	struct response *response = &upstream->response;

	for (int interim = 0; interim < 16;) {
		int result = response_read_head(&request->arena, &upstream->received, response);
		if (result < 0 || (result == 0 && receive_more(upstream, request) <= 0))
			break;
		if (result && (response->status >= MHD_HTTP_OK ||
			       response->status == MHD_HTTP_SWITCHING_PROTOCOLS))
			return 0;
		interim += result;
	}
	return fail_saying(err, -ECONNREFUSED,
			   "the request was passed on, and got no answer in HTTP");
}

ssize_t upstream_read_body(struct upstream *upstream, const struct http_request *request,
			   char *bytes, size_t size)
{
	struct response *response = &upstream->response;

	for (;;) {
		ssize_t count = response_read_body(response, &upstream->received, bytes, size);
		if (count != 0 || response->stage == BODY_OVER)
			return count;
		count = receive_more(upstream, request);
		if (count <= 0)
			return count == 0 && response->stage == BODY_TO_END ? 0 : -EPIPE;
	}
}
