#include "runtime/monitor/egress/tls/tunnel.h"

#include <openssl/err.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/file.h"
#include "runtime/monitor/egress/injection.h"
#include "runtime/monitor/egress/tls/contexts.h"
#include "runtime/state/secrets.h"

#define HANDSHAKE_WITHIN_MS 30000
/* Before the other connections have their turn. */
#define ROUNDS 64
/* What one record of TLS holds. */
#define READ_BYTES 16384

struct end {
	int fd;
	/* NULL for plain HTTP. */
	SSL *tls;
	short waits_for;
	/* Whether its handshake is over, and whether it has ended without TLS's alert. */
	bool is_ready, is_cut_off;
};

struct tunnel {
	struct connection *connection;
	struct end client, server;
	struct injection injection;
	struct timer patience, next_turn;
	struct buffer to_server;
	char refusal[160];
	bool has_whole_answer, has_lost_client;
	/* What the client has not taken yet. */
	size_t answer_at, answer_size;
	char answer[READ_BYTES];
};

static void explain_handshake(struct tunnel *tunnel, const struct end *end)
{
	long verified = SSL_get_verify_result(end->tls);
	const char *cause = ERR_reason_error_string(ERR_peek_error()) ?: "the connection has ended";

	if (verified != X509_V_OK)
		snprintf(tunnel->refusal, sizeof(tunnel->refusal),
			 "the server's certificate is not accepted: %s",
			 X509_verify_cert_error_string(verified));
	else
		snprintf(tunnel->refusal, sizeof(tunnel->refusal), "TLS with the %s: %s",
			 end == &tunnel->server ? "server failed"
						: "client failed; it may not trust " TRUST_PATH,
			 cause);
	tunnel->connection->inspection.refusal = tunnel->refusal;
}

/* These two return how many bytes have moved, 0 at the end or a failure, or -EAGAIN. */
static int settle_tls(struct tunnel *tunnel, struct end *end, bool was_ready, int result)
{
	int error = SSL_get_error(end->tls, result);

	if (result > 0)
		return result;
	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
		end->waits_for |= error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
		return -EAGAIN;
	}
	end->is_cut_off = error != SSL_ERROR_ZERO_RETURN;
	/* A client that leaves without a request makes the server hang up too. */
	if (!was_ready && !tunnel->connection->server_told)
		explain_handshake(tunnel, end);
	ERR_clear_error();
	return 0;
}

static int transfer(struct tunnel *tunnel, struct end *end, char *bytes, size_t size, bool writes)
{
	if (end->tls && !end->is_ready) {
		int result = settle_tls(tunnel, end, false, SSL_do_handshake(end->tls));
		if (result <= 0)
			return result;
		end->is_ready = true;
	}
	if (end->tls)
		return settle_tls(tunnel, end, true,
				  writes ? SSL_write(end->tls, bytes, (int)size)
					 : SSL_read(end->tls, bytes, (int)size));
	int count =
		or_errno(writes ? send(end->fd, bytes, size, 0) : recv(end->fd, bytes, size, 0));
	if (count == -EAGAIN)
		end->waits_for |= writes ? POLLOUT : POLLIN;
	return count == -EAGAIN ? count : MAX(count, 0);
}

/* An end that the other did not vouch for is passed on as such. False if it has to wait. */
static bool pass_end(struct tunnel *tunnel, const struct end *from, struct end *to)
{
	if (to->is_ready && !from->is_cut_off && !to->is_cut_off) {
		int result = SSL_shutdown(to->tls);
		if (result < 0 && settle_tls(tunnel, to, true, result) == -EAGAIN)
			return false;
	}
	shutdown(to->fd, SHUT_WR);
	return true;
}

/* Each of these four returns whether it got any further. */
static bool read_client(struct tunnel *tunnel)
{
	struct connection *connection = tunnel->connection;
	char *heard = connection->outgoing;

	if (tunnel->to_server.size)
		return false;
	size_t passed = inject(&tunnel->injection, heard, connection->received, &tunnel->to_server);
	memmove(heard, heard + passed, connection->received -= passed);
	if (passed || connection->client_ended || connection->inspection.refusal)
		return passed;
	int count = transfer(tunnel, &tunnel->client, heard + connection->received,
			     MIN(sizeof(connection->outgoing) - connection->received, READ_BYTES),
			     false);
	connection->received += MAX(count, 0);
	connection->client_ended = count == 0;
	return count >= 0;
}

static bool write_server(struct tunnel *tunnel)
{
	struct connection *connection = tunnel->connection;
	struct buffer *unsent = &tunnel->to_server;

	if (!unsent->size)
		return connection->client_ended && !connection->server_told &&
		       (connection->server_told =
				pass_end(tunnel, &tunnel->client, &tunnel->server));
	int count = transfer(tunnel, &tunnel->server, unsent->bytes, unsent->size, true);
	if (count < 0)
		return false;
	buffer_consume(unsent, count ? (size_t)count : unsent->size);
	/* A server may answer and hang up early. That answer is still to be delivered. */
	if (!count)
		connection->received = 0;
	connection->client_ended |= !count;
	return true;
}

static bool read_server(struct tunnel *tunnel)
{
	struct connection *connection = tunnel->connection;

	if (tunnel->answer_size || tunnel->has_whole_answer)
		return false;
	int count =
		transfer(tunnel, &tunnel->server, tunnel->answer, sizeof(tunnel->answer), false);
	tunnel->answer_at = 0;
	tunnel->answer_size = MAX(count, 0);
	tunnel->has_whole_answer = count == 0;
	return count >= 0 && !connection->inspection.refusal;
}

static bool write_client(struct tunnel *tunnel)
{
	struct connection *connection = tunnel->connection;

	if (!tunnel->answer_size)
		return tunnel->has_whole_answer && !connection->server_ended &&
		       (connection->server_ended =
				pass_end(tunnel, &tunnel->server, &tunnel->client));
	int count = transfer(tunnel, &tunnel->client, tunnel->answer + tunnel->answer_at,
			     tunnel->answer_size, true);
	tunnel->has_lost_client = count == 0;
	tunnel->answer_at += MAX(count, 0);
	tunnel->answer_size -= MAX(count, 0);
	return count > 0;
}

static bool is_broken(const struct tunnel *tunnel)
{
	return tunnel->connection->inspection.refusal || tunnel->has_lost_client;
}

int tunnel_advance(struct connection *connection)
{
	static bool (*const steps[])(struct tunnel *) = {read_client, write_server, read_server,
							 write_client};
	struct tunnel *tunnel = connection->tunnel;
	bool has_moved = true;

	for (int round = 0; round < ROUNDS && has_moved; round++) {
		has_moved = false;
		tunnel->client.waits_for = tunnel->server.waits_for = 0;
		for_each_in_array(step, steps) {
			if (is_broken(tunnel))
				return -ECONNRESET;
			has_moved |= (*step)(tunnel);
		}
	}
	if (is_broken(tunnel))
		return -ECONNRESET;
	/* OpenSSL may hold more, which no descriptor shows. */
	if (has_moved)
		timer_set(&tunnel->next_turn, 0);
	connection->piped = tunnel->client.waits_for & POLLOUT;
	return connection_wait(connection, tunnel->client.waits_for, tunnel->server.waits_for);
}

static void see_patience_end(void *context)
{
	struct tunnel *tunnel = context;
	struct connection *connection = tunnel->connection;

	if (tunnel->server.is_ready)
		return;
	connection->inspection.refusal = "TLS with the server failed: it does not answer";
	connection->server.ready(connection->server.context);
}

int tunnel_open(struct connection *connection, const string_map *headers, bool has_tls)
{
	struct tunnel *tunnel = connection->tunnel = malloc(sizeof(*tunnel));

	if (!tunnel)
		return -ENOMEM;
	*tunnel = (struct tunnel){connection,
				  {connection->client.fd},
				  {connection->server.fd},
				  {&connection->inspection, headers},
				  {see_patience_end, tunnel},
				  {connection->server.ready, connection->server.context}};
	connection->inspection = (struct inspection){connection->host, EXPECT_REQUEST};
	if (!has_tls)
		return 0;
	tunnel->client.tls =
		tls_accept(tunnel->client.fd, connection->outgoing, connection->received);
	tunnel->server.tls = tls_connect(tunnel->server.fd, connection->host);
	connection->received = 0;
	timer_set(&tunnel->patience, HANDSHAKE_WITHIN_MS);
	return tunnel->client.tls && tunnel->server.tls ? 0 : -ENOMEM;
}

void tunnel_close(struct connection *connection)
{
	struct tunnel *tunnel = connection->tunnel;

	timer_stop(&tunnel->patience);
	timer_stop(&tunnel->next_turn);
	SSL_free(tunnel->client.tls);
	SSL_free(tunnel->server.tls);
	buffer_release(&tunnel->to_server);
	free(tunnel);
}
