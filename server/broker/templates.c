/* A template is the options of `pool create` as JSON, so the command line's tables read it. */
#include <ctype.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "cli/session.h"
#include "runtime/linux/credentials.h"
#include "sandbox/storage/store.h"
#include "server/broker/server.h"
#include "spec/mount_options.h"

#define DEFAULT_IDLE_MS 60000
#define MAX_NAME_BYTES 48
/* These belong to one caller at a terminal, or would join the sandboxes of different keys. */
#define NOT_FOR_TEMPLATES "json tty approve output bundle ready"

static const struct string_pair built_in[] = {
	{"base", "{}"},
	{"code-interpreter-v1", "{\"python\": true}"},
};

static const char *key_of(struct arena *arena, const struct option_spec *spec)
{
	char *key = arena_string(arena, spec->name), *end = key;

	if (text_is(key, "size"))
		return "pool";
	for (const char *at = spec->name; *at; at++)
		*end++ = (char)(*at == '-' ? toupper(*++at) : *at);
	*end = '\0';
	return key;
}

static const struct option_spec *find_spec(struct arena *arena, const char *key, struct error *err)
{
	const struct option_spec *const tables[] = {pool_create_command.options,
						    sandbox_option_specs};
	const char *nearest = "image";

	for_each_in_array(table, tables) {
		for (const struct option_spec *spec = *table; spec->name; spec++) {
			const char *known = key_of(arena, spec);
			if (option_is_among(spec->name, NOT_FOR_TEMPLATES))
				continue;
			if (text_is(known, key))
				return spec;
			if (text_distance(key, known) < text_distance(key, nearest))
				nearest = known;
		}
	}
	(void)refuse(err, "a template has no such key; did you mean \"%s\"?", nearest);
	return NULL;
}

static bool is_scalar(const struct json *value)
{
	return value->type == JSON_STRING || value->type == JSON_NUMBER || value->type == JSON_BOOL;
}

/* An option that can be repeated takes an array, or for NAME=VALUE an object. */
static int add_words(struct arena *arena, const struct json *member, string_list *words,
		     struct error *err)
{
	const struct option_spec *spec = find_spec(arena, member->key, err);

	if (!spec || member->type == JSON_NULL)
		return spec ? 0 : err->code;
	if (is_scalar(member))
		*array_push(arena, words) =
			arena_printf(arena, "--%s=%s", spec->name, member->text);
	else if (spec->kind != OPTION_LIST)
		return refuse(err, "expected one value");
	json_for_each(item, member) {
		if (!is_scalar(item))
			return refuse(err, "%s: expected a string", item->key ?: "an item");
		*array_push(arena, words) =
			arena_printf(arena, "--%s=%s%s%s", spec->name, item->key ?: "",
				     item->key ? "=" : "", item->text);
	}
	return options_parse(&pool_create_command, words, &(struct invocation){arena}, err);
}

static void add_defaults(struct sandbox_options *options)
{
	options->account = options->account ?: "user";
	/* Files in memory would not outlast the machine. Only root can bound a disk. */
	if (!options->storage && caller_is_host_root())
		options->storage = "disk";
}

/*
 * A request may add headers, also to a member of a pool, or take away every host. Both need a
 * sandbox that has had injected headers from its start, so each with egress gets some.
 */
static int make_egress_changeable(const struct server *server, struct sandbox_options *options,
				  struct error *err)
{
	static const char line[] = "X-Unused: 1\n";
	struct arena *arena = server->call->arena;
	const char *path = path_absolute(arena, server->folder, "no-headers");
	int result = replace_file_at(AT_FDCWD, path, line, strlen(line), 0600);

	*array_push(arena, &options->inject_headers) =
		arena_printf(arena, PLACEHOLDER_HOST "=%s", path);
	return result < 0 ? fail(err, result, "write %s", path) : 0;
}

static int settle(const struct server *server, struct template *template, struct error *err)
{
	const char *choice = server->call->global->profile;
	struct session_options *session = &template->options->session;
	struct sandbox_options *options = &session->sandbox;
	struct arena *arena = server->call->arena;
	struct profile chosen;

	/* The server sees to that itself, since it knows more of what is idle. */
	template->idle_ms = session->idle_pause.set ? session->idle_pause.value : DEFAULT_IDLE_MS;
	session->idle_pause = (optional_u64){};
	if (check_beside_snapshot(arena, session_open_specs, session, err) < 0 ||
	    profile_load(arena, choice, &chosen, err) < 0)
		return err->code;
	if (!session->snapshot)
		add_defaults(options);
	if (!session->snapshot &&
	    chosen.allow_hosts.count + options->allow_hosts.count + options->inject_headers.count &&
	    make_egress_changeable(server, options, err) < 0)
		return err->code;
	if (sandbox_options_settle(arena, options, choice, &template->profile, &template->limits,
				   err) < 0)
		return err->code;
	/* As in E2B, a call has no time limit but its caller's, unless somebody has set one. */
	if (!options->timeout.set && !chosen.limits.timeout_ms && !chosen.ceilings.timeout_ms)
		template->limits.timeout_ms = 0;
	return 0;
}

/* By all that its members depend on, so that a pool is never of an earlier template or release. */
static int name_pool(const struct server *server, struct template *template, struct error *err)
{
	struct arena *arena = server->call->arena;
	const string_list words =
		session_option_words(arena, pool_create_command.options, template->options);
	auto_buffer struct buffer facts = {};
	const char *init;

	if (companion_find(arena, INIT_NAME, &init, err) < 0)
		return err->code;
	buffer_printf(&facts, "%s\n%s\n", init, template->name);
	for_each(word, words)
		buffer_printf(&facts, "%s\n", *word);
	json_write(schema_encode(arena, &stored_profile_schema, &template->profile), JSON_COMPACT,
		   &facts);
	template->pool = arena_printf(arena, "server.%.24s.%.8s", template->name,
				      digest_of(arena, facts.bytes));
	return 0;
}

static int add_template(struct server *server, const char *name, const struct json *root,
			struct error *err)
{
	struct arena *arena = server->call->arena;
	struct invocation parsed = {arena};
	string_list words = {};

	if (!isalnum((unsigned char)*name) || strlen(name) > MAX_NAME_BYTES ||
	    container_check_id(name, err) < 0)
		return refuse(err,
			      "a template's name has up to %d letters, digits, dots, dashes and "
			      "underscores",
			      MAX_NAME_BYTES);
	if (root->type != JSON_OBJECT)
		return refuse(err, "expected an object");
	json_for_each(member, root)
		if (add_words(arena, member, &words, err) < 0)
			return fail_within(err, "line %u: \"%s\"", member->line, member->key);
	if (options_parse(&pool_create_command, &words, &parsed, err) < 0)
		return err->code;
	struct template *template = array_push(arena, &server->templates);
	*template = (struct template){name, parsed.options};
	return settle(server, template, err)
		       ?: (template->options->size.value ? name_pool(server, template, err) : 0);
}

int templates_read(struct server *server, bool has_folder, struct error *err)
{
	struct arena *arena = server->call->arena;
	string_list paths = store_list(arena, has_folder ? path_resolve(arena, ".") : NULL);
	struct json *root;

	string_list_sort(&paths);
	for_each(path, paths) {
		const char *file = path_last(*path), *suffix = strrchr(file, '.');
		if (*file == '.' || !suffix || strcasecmp(suffix, ".json") != 0)
			continue;
		if (json_read_file(arena, AT_FDCWD, *path, &root, err) < 0)
			return err->code;
		if (add_template(server, arena_copy(arena, file, suffix - file), root, err) < 0)
			return fail_within(err, "%s", *path);
	}
	for_each_in_array(one, built_in) {
		if (template_find(server, one->key))
			continue;
		if (json_parse(arena, one->key, one->value, strlen(one->value), &root, err) < 0 ||
		    add_template(server, one->key, root, err) < 0)
			return fail_within(err, "template %s", one->key);
		server->templates.items[server->templates.count - 1].is_built_in = true;
	}
	return 0;
}

const struct template *template_find(const struct server *server, const char *name)
{
	for_each(template, server->templates)
		if (text_is(template->name, name))
			return template;
	return NULL;
}
