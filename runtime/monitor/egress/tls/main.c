/* runcage-egress-tls, for a container with injected headers. Only its relay reads them. */
#include <unistd.h>

#include "base/file.h"
#include "runtime/monitor/egress/egress.h"
#include "runtime/monitor/egress/tls/contexts.h"
#include "runtime/monitor/egress/tls/tunnel.h"

#define TLS_HANDSHAKE 0x16

static struct arena arena;
static const string_map *files;
static injection_rules rules;
static struct authorities authorities;
/* For each entry of `files`. */
static struct buffer texts[MAX_INJECTED_HOSTS];
static string_map headers[MAX_INJECTED_HOSTS];

static int read_copy(int fd, struct buffer *text)
{
	return read_from_start(fd, AUTHORITIES_MAX_BYTES, text);
}

static int load(const string_map *given, struct error *err)
{
	files = given;
	if (injection_rules_parse(&arena, files, &rules, err) < 0)
		return err->code;
	/* It reads its configuration, and may load a library. */
	if (!OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL))
		return refuse(err, "OpenSSL cannot be set up");
	int result = read_copy(EGRESS_FD_IDENTITY, &authorities.identity)
			     ?: read_copy(EGRESS_FD_HOSTS_AUTHORITIES, &authorities.of_host)
			     ?: read_copy(EGRESS_FD_MORE_AUTHORITIES, &authorities.of_operator);
	for (size_t i = 0; i < files->count && result == 0; i++)
		result = read_copy(EGRESS_FD_FIRST_HEADERS + (int)i, &texts[i]);
	return result < 0 ? fail(err, result, "read the headers to inject") : 0;
}

static int prepare(struct error *err)
{
	for (size_t i = 0; i < files->count; i++)
		if (header_file_parse(&arena, files->items[i].value, buffer_text(&texts[i]),
				      texts[i].size, &headers[i], err) < 0)
			return err->code;
	return contexts_prepare(&rules, &authorities, err);
}

static bool covers(const struct connection *connection)
{
	return injection_rule_for(&rules, connection->host, connection->port) != NULL;
}

/* Plain HTTP to any other address passes as it is, since anybody on its way could read it. */
static int take(struct connection *connection, bool is_private)
{
	const struct injection_rule *rule =
		injection_rule_for(&rules, connection->host, connection->port);
	bool has_tls = connection->received && connection->outgoing[0] == TLS_HANDSHAKE;

	return has_tls || is_private ? tunnel_open(connection, &headers[rule->entry], has_tls) : 0;
}

int main(int argc, char **argv)
{
	static const struct interceptor interceptor = {load, prepare,	     covers,
						       take, tunnel_advance, tunnel_close};

	(void)argc;
	return egress_main(argv, &interceptor);
}
