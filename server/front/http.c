/* Runs libmicrohttpd, and takes each request through its action. */
#include <gnutls/gnutls.h>
#include <malloc.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/number.h"
#include "server/front/certificate.h"
#include "server/front/request.h"

/* For a head, and then for reading a body. */
#define CONNECTION_BYTES (96 << 10)
#define STACK_BYTES (512 << 10)
/* Beyond the limit, for those that are being cut or turned away. */
#define SPARE_CONNECTIONS 256
#define HEAD_WITHIN_MS 10000
#define IDLE_MS 75000
#define LINGER_MS 2000
/* To send a response that is in memory, which may be large. */
#define SEND_WITHIN_MS (5 * STALL_MS)
#define USUAL_BODY_BYTES (1 << 20)
#define ALL_BODIES_BYTES (256 << 20)
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static atomic_size_t bytes_in_bodies;

static void note_connection(void *unused, struct MHD_Connection *http, void **context,
			    enum MHD_ConnectionNotificationCode code)
{
	(void)unused;
	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		*context = connection_add(
			MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	else
		connection_remove(*context);
	/* What a burst has freed lies between what is still in use, where free() leaves it. */
	if (!counters.connections)
		malloc_trim(0);
}

static void *open_request(void *unused, const char *target, struct MHD_Connection *http)
{
	struct http_request *request = calloc(1, sizeof(*request));

	(void)unused;
	if (!request)
		abort();
	request->http = http;
	request->connection =
		MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
	request->target = arena_string(&request->arena, target ?: "");
	request->link = (struct link){-1, request->connection->socket};
	if (!request->connection->is_turned_away)
		connection_allow(request->connection, HEAD_WITHIN_MS);
	return request;
}

static void close_request(void *unused, struct MHD_Connection *http, void **context,
			  enum MHD_RequestTerminationCode code)
{
	struct http_request *request = *context;

	(void)unused, (void)http, (void)code;
	if (!request)
		return;
	if (request->release)
		request->release(request->state);
	if (request->response)
		MHD_destroy_response(request->response);
	link_close(&request->link);
	if (!request->keeps_connection) {
		connection_set_tenant(request->connection, -1);
		connection_allow(request->connection, IDLE_MS);
	}
	bytes_in_bodies -= request->charged;
	packet_release(&request->hello);
	buffer_release(&request->body);
	buffer_release(&request->produced);
	arena_release(&request->arena);
	free(request);
	*context = NULL;
}

static int check_size(const struct http_request *request, uint64_t size, struct error *err)
{
	size_t limit = request->action->limit ?: USUAL_BODY_BYTES;

	return size > limit ? fail_saying(err, -EFBIG, "the body is larger than %zuM", limit >> 20)
			    : 0;
}

static int begin(struct http_request *request, struct error *err)
{
	const char *length = request_field(request, "Content-Length");
	uint64_t size = 0;

	connection_allow(request->connection, 0);
	if (request->connection->is_turned_away)
		return fail_saying(err, SERVER_IS_FULL, "the server has too many connections");
	if (length && parse_unsigned(length, INT64_MAX, &size) < 0)
		return refuse(err, "Content-Length is not a number");
	if (request_route(request, err) < 0)
		return err->code;
	int result = request->action->begin ? request->action->begin(request, err) : 0;
	connection_allow(request->connection, STALL_MS);
	return result ?: request->action->take ? 0 : check_size(request, size, err);
}

/* A body that is kept has its time as a whole. Any other only has to keep coming. */
static int take(struct http_request *request, const char *bytes, size_t size, struct error *err)
{
	if (request->action->take) {
		connection_allow(request->connection, 0);
		int result = request->action->take(request, bytes, size, err);
		connection_allow(request->connection, STALL_MS);
		return result;
	}
	request->charged += size;
	const size_t total = atomic_fetch_add(&bytes_in_bodies, size) + size;
	if (total > ALL_BODIES_BYTES && request->charged > CONNECTION_BYTES)
		return fail_saying(err, SERVER_IS_FULL,
				   "the server is taking too many large bodies");
	buffer_add(&request->body, bytes, size);
	return check_size(request, request->body.size, err);
}

static void count_answer(unsigned status)
{
	counters.answers[status / 100 < COUNT_OF(counters.answers) ? status / 100 : 0]++;
}

/*
 * The library sends no response in the middle of a body, and a close with bytes unread would take
 * one away from the client. So this writes it, and reads on for a moment.
 */
static void refuse_early(struct http_request *request, const struct error *err)
{
	const int socket = request->connection->socket;
	const int64_t deadline = clock_now_ms() + LINGER_MS;
	auto_buffer struct buffer body = {}, text = {};
	struct json *description;
	unsigned status = failure_describe(request, err, &description);

	json_write(description, JSON_COMPACT, &body);
	buffer_printf(&text,
		      "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
		      "Content-Length: %zu\r\n\r\n%s",
		      status, MHD_get_reason_phrase_for(status), body.size, body.bytes);
	count_answer(status);
	if (settings.certificate)
		gnutls_record_send(
			MHD_get_connection_info(request->http, MHD_CONNECTION_INFO_GNUTLS_SESSION)
				->tls_session,
			text.bytes, text.size);
	else
		send(socket, text.bytes, text.size, MSG_NOSIGNAL);
	link_close(&request->link);
	connection_set_tenant(request->connection, -1);
	shutdown(socket, SHUT_WR);
	while (wait_readable(socket, deadline) == 0 && clock_now_ms() < deadline &&
	       recv(socket, buffer_reserve(&body, CONNECTION_BYTES), CONNECTION_BYTES, 0) > 0)
		continue;
}

static enum MHD_Result send_response(struct http_request *request, const struct error *failure)
{
	struct json *description;

	if (failure->code) {
		unsigned status = failure_describe(request, failure, &description);
		respond_json(request, status, description);
	}
	/* Its worker may hold a lock, and has no more to do. */
	if (!request->read && request->status != MHD_HTTP_SWITCHING_PROTOCOLS)
		link_close(&request->link);
	count_answer(request->status);
	connection_allow(request->connection, SEND_WITHIN_MS);
	return MHD_queue_response(request->http, request->status, request->response);
}

static enum MHD_Result advance(void *unused, struct MHD_Connection *http, const char *path,
			       const char *method, const char *version, const char *bytes,
			       size_t *size, void **context)
{
	struct http_request *request = *context;
	bool is_first = !request->method;
	struct error err = {};
	int result;

	(void)unused, (void)http, (void)path, (void)version;
	if (is_first) {
		request->method = method;
		request->path =
			arena_copy(&request->arena, request->target, strcspn(request->target, "?"));
		result = begin(request, &err);
	} else if (*size) {
		result = take(request, bytes, *size, &err);
		*size = 0;
	} else {
		connection_allow(request->connection, 0);
		result = request->action->finish(request, &err);
		return send_response(request, result < 0 ? &err : &(struct error){});
	}
	if (result < 0)
		refuse_early(request, &err);
	return result < 0 ? MHD_NO : MHD_YES;
}

int http_serve(struct error *err)
{
	const struct MHD_OptionItem tls[] = {
		{settings.certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
		 (void *)settings.certificate},
		{MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)settings.private_key},
		{MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
		{MHD_OPTION_END},
	};
	const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
			       MHD_USE_ITC | MHD_ALLOW_UPGRADE |
			       (settings.certificate ? MHD_USE_TLS : 0);

	if (front_confine(err) < 0)
		return err->code;
	if (settings.certificate && !certificate_fits_key())
		return refuse(err,
			      "--tls-cert and --tls-key are not a certificate and its key, in PEM "
			      "form and without a password");
	// clang-format off
	if (!MHD_start_daemon(flags, 0, NULL, NULL, advance, NULL,
			      MHD_OPTION_LISTEN_SOCKET, FRONT_FD_LISTENER,
			      MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS + SPARE_CONNECTIONS,
			      MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
			      MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
			      MHD_OPTION_NOTIFY_CONNECTION, note_connection, NULL,
			      MHD_OPTION_URI_LOG_CALLBACK, open_request, NULL,
			      MHD_OPTION_NOTIFY_COMPLETED, close_request, NULL,
			      MHD_OPTION_ARRAY, tls, MHD_OPTION_END))
		// clang-format on
		return refuse(err, "the HTTP library does not start");
	send(FRONT_FD_BROKER, "", 1, MSG_NOSIGNAL);
	connections_watch();
	return 0;
}
