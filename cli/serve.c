#include "cli/serve.h"

#include "cli/session.h"

#define SERVE(kind, ...) OPTION(kind, struct serve_options, __VA_ARGS__)
static const struct option_spec serve_specs[] = {
	SERVE(TEXT, listen, "listen", 0, "[ADDRESS:]PORT",
	      "where to listen (default 127.0.0.1:7070)"),
	SERVE(TEXT, keys, "keys", 0, "FILE", "the API keys, one a line (default: make one)"),
	SERVE(TEXT, templates, "templates", 0, "DIR", "read each NAME.json here as a template"),
	SERVE(LIST, domains, "domain", 0, "NAME", "a name that clients reach the server by"),
	SERVE(TEXT, tls_certificate, "tls-cert", 0, "FILE", "serve TLS with this certificate"),
	SERVE(TEXT, tls_key, "tls-key", 0, "FILE", "and this private key"),
	SERVE(COUNT, quota, "quota", 0, "COUNT",
	      "sandboxes and snapshots of one key (default 1000)"),
	SERVE(COUNT, capacity, "capacity", 0, "COUNT", "sandboxes of all keys (default 2000)"),
	SERVE(LIST, peers, "peer", 0, "HOST:PORT", "each replica in turn, this one included"),
	SERVE(COUNT, replica, "replica", 0, "NUMBER", "which of those this is, from 0"),
	SERVE(FLAG, hibernate_on_stop, "hibernate-on-stop", 0, NULL,
	      "hibernate every sandbox at SIGTERM"),
	{},
};

const struct command serve_command = {
	.name = "serve",
	.summary = "Serve sandboxes over HTTP, to E2B's SDKs and to MCP clients",
	.options = serve_specs,
	.options_size = sizeof(struct serve_options),
	.failure_status = EXIT_OWN_FAILURE,
	.run = serve_run,
};

const struct command mcp_command = {
	.name = "mcp",
	.summary = "Serve one session to an MCP client, over standard input and output",
	.options = session_open_specs,
	.shared_options = sandbox_option_specs,
	.options_size = sizeof(struct session_options),
	.failure_status = EXIT_OWN_FAILURE,
	.run = mcp_run,
};
