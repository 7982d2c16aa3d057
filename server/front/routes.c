/* From a request's head to its action. Nothing but /health gets past here without credentials. */
#include "base/number.h"
#include "server/front/actions.h"
#include "server/front/replicas.h"

static int answer_health(struct http_request *request, struct error *err)
{
	if (request->sandbox && request_ask(request, &(struct packet){ORDER_PING}, NULL, err) < 0)
		return err->code;
	return respond_empty(request, request->sandbox ? MHD_HTTP_NO_CONTENT : MHD_HTTP_OK);
}

static const struct action health = {answer_health};

struct route {
	/* "*" in the path stands for a sandbox's id, and "+" for any other name. */
	const char *method, *path;
	const struct action *action;
	/* In place of the one that its table has. */
	enum access access;
};

static const struct route of_server[] = {
	{"POST", "/sandboxes", &create_sandbox},
	{"GET", "/sandboxes", &list_sandboxes},
	{"GET", "/sandboxes/*", &describe_sandbox},
	{"DELETE", "/sandboxes/*", &kill_sandbox},
	{"POST", "/sandboxes/*/connect", &connect_sandbox},
	{"POST", "/sandboxes/*/resume", &connect_sandbox},
	{"POST", "/sandboxes/*/timeout", &set_timeout},
	{"POST", "/sandboxes/*/pause", &pause_sandbox},
	{"POST", "/sandboxes/*/fork", &fork_sandbox},
	{"POST", "/sandboxes/*/snapshots", &take_snapshot},
	{"GET", "/sandboxes/*/metrics", &measure_sandbox},
	{"PUT", "/sandboxes/*/network", &set_network},
	{"GET", "/snapshots", &list_snapshots},
	{"DELETE", "/templates/+", &delete_snapshot},
	{"POST", "/execute", &execute_once},
	{"GET", "/metrics", &show_metrics},
	{"POST", "/mcp", &mcp_post},
	{"DELETE", "/mcp", &mcp_delete},
	{},
};

static const struct route of_files_port[] = {
	{"GET", "/health", &health},
	{"GET", "/files", &download},
	{"POST", "/files", &upload},
	{"POST", "/process.Process/Start", &start_process},
	{"POST", "/process.Process/Connect", &connect_process},
	{"POST", "/process.Process/List", &list_processes},
	{"POST", "/process.Process/SendInput", &send_input},
	{"POST", "/process.Process/StreamInput", &stream_input},
	{"POST", "/process.Process/CloseStdin", &close_input},
	{"POST", "/process.Process/SendSignal", &send_signal},
	{"POST", "/process.Process/Update", &resize_terminal},
	{"POST", "/filesystem.Filesystem/Stat", &stat_file},
	{"POST", "/filesystem.Filesystem/MakeDir", &make_folder},
	{"POST", "/filesystem.Filesystem/Move", &move_file},
	{"POST", "/filesystem.Filesystem/Remove", &remove_file},
	{"POST", "/filesystem.Filesystem/ListDir", &list_folder},
	{"POST", "/filesystem.Filesystem/WatchDir", &watch_folder},
	{"POST", "/filesystem.Filesystem/CreateWatcher", &create_watcher},
	{"POST", "/filesystem.Filesystem/GetWatcherEvents", &read_watcher},
	{"POST", "/filesystem.Filesystem/RemoveWatcher", &remove_watcher},
	{"POST", "/mcp", &mcp_post},
	{},
};

static const struct route of_code_port[] = {
	{"GET", "/health", &health},
	{"POST", "/execute", &run_code},
	{"GET", "/contexts", &list_contexts, ACCESS_CONTEXTS},
	{"POST", "/contexts", &add_context, ACCESS_CONTEXTS},
	{"POST", "/contexts/+/restart", &restart_context, ACCESS_CONTEXTS},
	{"DELETE", "/contexts/+", &remove_context, ACCESS_CONTEXTS},
	{},
};

/* Families of E2B's that have no counterpart here, and what to do instead. */
static const struct string_pair not_built[] = {
	{"/templates", "template builds are not supported: a template is a file of the server's"},
	{"/volume", "volumes are not supported: use a template's \"mount\", or a snapshot"},
	{"/secrets",
	 "stored secrets are not supported: use network.rules, or a template's \"injectHeader\""},
};

static bool matches(struct http_request *request, const char *pattern, const char *path)
{
	const char *mark = strpbrk(pattern, "*+");

	if (!mark || strncmp(pattern, path, mark - pattern) != 0)
		return !mark && text_is(pattern, path);
	path += mark - pattern;
	size_t length = strcspn(path, "/");
	if (!length || !text_is(mark + 1, path + length))
		return false;
	char *argument = arena_copy(&request->arena, path, length);
	MHD_http_unescape(argument);
	request->argument = argument;
	return true;
}

static int find_route(struct http_request *request, const struct route *table,
		      const struct route **found, struct error *err)
{
	const char *path = request->path;
	bool has_path = false;

	/* The versions differ in nothing that matters here. */
	if (table == of_server && (text_after(path, "/v2/") || text_after(path, "/v3/")))
		path += strlen("/v2");
	for (*found = table; (*found)->method; ++*found) {
		if (!matches(request, (*found)->path, path))
			continue;
		if (text_is((*found)->method, request->method))
			return 0;
		has_path = true;
	}
	for_each_in_array(family, not_built)
		if (text_after(path, family->key))
			return fail_saying(err, -EOPNOTSUPP, "%s", family->value);
	return fail_saying(err, has_path ? -EBADRQC : -ENOENT, "there is no route %.16s %.128s",
			   request->method, request->path);
}

/* A sandbox's page may call that sandbox's other servers, which then decide by CORS. */
static bool is_allowed_page(const char *origin, const char *host, const struct addressee *to)
{
	const char *page = text_after(origin, "https://") ?: text_after(origin, "http://");
	struct addressee from;

	return text_is(page, host) ||
	       (page && to->port && to->port != FILES_PORT && to->port != CODE_PORT &&
		host_parse(page, &settings.domains, &from) && from.port &&
		text_is(from.sandbox, to->sandbox));
}

/* A page cannot hide its Origin, and one that has made its own name lead here has that as Host. */
static int find_addressee(struct http_request *request, struct error *err)
{
	const char *host = request_field(request, "Host"),
		   *origin = request_field(request, "Origin");
	const char *id = request_field(request, "E2b-Sandbox-Id");
	const char *port = request_field(request, "E2b-Sandbox-Port");
	struct addressee *addressee = &request->addressee;
	uint64_t number = text_is(request->path, "/execute") ? CODE_PORT : FILES_PORT;

	if (!host || !host_parse(host, &settings.domains, addressee))
		return fail_saying(err, -EACCES, "Host is not a name of this server: see --domain");
	if (origin && !is_allowed_page(origin, host, addressee))
		return fail_saying(err, -EACCES, "requests from web pages are refused");
	if (addressee->port) {
		request->sandbox = addressee->sandbox;
	} else if (id) {
		if (port && (parse_unsigned(port, UINT16_MAX, &number) < 0 || !number))
			return refuse(err, "E2b-Sandbox-Port is not a port");
		request->sandbox = id;
		addressee->port = number;
	} else if (text_is(request->path, "/files")) {
		addressee->port = FILES_PORT;
	}
	return 0;
}

static int say_hello(struct http_request *request, enum access access, struct error *err)
{
	const char *key = request_key(request), *signature = request_query(request, "signature");
	auto_packet struct packet hello = {ORDER_HELLO};

	/* On a sandbox's own port, any other key is that server's business. */
	packet_add_text(&hello, FIELD_KEY,
			access == ACCESS_PORTS && !text_after(key, KEY_PREFIX) ? NULL : key);
	packet_add_number(&hello, FIELD_ACCESS, access);
	packet_add_text(&hello, FIELD_ID, request->sandbox);
	if (access < ACCESS_KEY) {
		packet_add_text(&hello, FIELD_ACCESS_TOKEN,
				request_field(request, "X-Access-Token"));
		packet_add_text(&hello, FIELD_TRAFFIC_TOKEN,
				request_field(request, "E2B-Traffic-Access-Token"));
	}
	if (signature && (request->action == &download || request->action == &upload)) {
		packet_add_text(&hello, FIELD_SIGNATURE, signature);
		packet_add_text(&hello, FIELD_OPERATION,
				request->action == &upload ? "write" : "read");
		packet_add_text(&hello, FIELD_PATH, request_query(request, "path"));
		packet_add_text(&hello, FIELD_USER, request_query(request, "username"));
		packet_add_text(&hello, FIELD_EXPIRY,
				request_query(request, "signature_expiration"));
	}
	if (link_open(&request->link, err) < 0 ||
	    request_ask(request, &hello, &request->hello, err) < 0)
		return err->code;
	if (!connection_set_tenant(request->connection,
				   (int)packet_number(&request->hello, FIELD_TENANT)))
		return fail_saying(err, OVER_QUOTA, "this key has too many requests under way");
	return 0;
}

int request_route(struct http_request *request, struct error *err)
{
	static const struct route to_port = {.action = &reach_port, ACCESS_PORTS};
	const struct route *route = &to_port;
	struct error unknown = {};

	/* A probe may know the server by any name, and learns nothing. */
	int result = find_addressee(request, err);
	if (!request->sandbox && text_is(request->path, "/health") &&
	    text_is(request->method, "GET") && !request_field(request, "Origin")) {
		request->action = &health;
		return 0;
	}
	if (result < 0)
		return result;
	const uint16_t port = request->addressee.port;
	if (!port || port == FILES_PORT || port == CODE_PORT)
		find_route(request,
			   !port	       ? of_server
			   : port == CODE_PORT ? of_code_port
					       : of_files_port,
			   &route, &unknown);
	if (route->path && strchr(route->path, '*'))
		request->sandbox = request->argument;
	request->action = route->action;
	bool is_mcp = !port && (route->action == &mcp_post || route->action == &mcp_delete);
	if (replica_choose(request, is_mcp ? mcp_replica(request) : replica_of(request->sandbox)))
		return 0;
	result = say_hello(request, route->access ?: port ? ACCESS_SANDBOX : ACCESS_KEY, err);
	if (route->action == &download || route->action == &upload)
		result = replica_follow_signature(request, result, err);
	if (result == 0 && unknown.code)
		*err = unknown;
	return result ?: unknown.code;
}
