/* E2B's code contexts are a session's interpreters, and its languages are Jupyter's kernels. */
#include "sandbox/session/interpreter.h"
#include "sandbox/session/use.h"
#include "server/broker/worker.h"

#define CONTEXT_DIGITS 32
/* For a session that has no default interpreter. */
#define PYTHON "python"

/* The first with a kernel is the one to show. Any other language is the name of its kernel. */
static const struct string_pair kernels[] = {
	{PYTHON, "python3"},	      {"r", "ir"},
	{"javascript", "javascript"}, {"js", "javascript"},
	{"typescript", "typescript"}, {"ts", "typescript"},
};

static const char *language_of(const char *kernel)
{
	for_each_in_array(pair, kernels)
		if (text_is(pair->value, kernel))
			return pair->key;
	return kernel ?: PYTHON;
}

/* NULL for the session's own kind. */
static const char *kernel_for(const struct session_settings *settings, const char *language)
{
	for_each_in_array(pair, kernels)
		if (language && strcasecmp(pair->key, language) == 0)
			language = language_of(pair->value);
	if (!language || text_is(language, language_of(settings->kernel)))
		return NULL;
	for_each_in_array(pair, kernels)
		if (text_is(pair->key, language))
			return pair->value;
	return language;
}

static const char *usual_name(const struct session_settings *settings)
{
	return settings->python ? DEFAULT_INTERPRETER : PYTHON;
}

struct contexts {
	struct session_settings settings;
	const char *folder;
	/* With the usual one, also if that has yet to be started. */
	interpreter_list all;
};

static int read_contexts(struct client *client, struct contexts *contexts, struct error *err)
{
	const struct session_address address = client_address(client);
	auto_session struct session session = NO_SESSION;
	bool has_usual = false;

	if (session_enter(client->arena, &address, LOCK_SHARED, &session, err) < 0)
		return err->code;
	*contexts = (struct contexts){session.settings, session.container.config->process->cwd,
				      session_interpreters(client->arena, &session.settings)};
	for_each(each, contexts->all)
		has_usual |= text_is(each->name, usual_name(&session.settings));
	if (!has_usual)
		*array_push(client->arena, &contexts->all) = (struct interpreter){PYTHON};
	return 0;
}

static int find_named(struct client *client, struct contexts *contexts, struct interpreter *found,
		      struct error *err)
{
	const char *name = packet_text(&client->order, FIELD_CONTEXT) ?: "";

	if (read_contexts(client, contexts, err) < 0)
		return err->code;
	for_each(each, contexts->all) {
		*found = *each;
		if (text_is(each->name, name))
			return 0;
	}
	return fail_saying(err, -ENOENT, "context %.64s was not found", name);
}

/* For each cell, so it does not enter the session unless that has to be brought back first. */
static int read_settings(struct client *client, struct contexts *contexts, struct error *err)
{
	const struct session_address address = client_address(client);
	auto_container struct container container = NO_CONTAINER;

	if (container_open_folder(client->arena, address.root, address.id, &container, err) == 0 &&
	    session_settings_read(&container, &contexts->settings, err) == 0)
		return 0;
	return read_contexts(client, contexts, err);
}

int context_choose(struct client *client, struct call *call, struct error *err)
{
	const char *language = packet_text(&client->order, FIELD_LANGUAGE);
	struct interpreter found = {};
	struct contexts contexts;

	call->folder = call->user = NULL;
	if (packet_text(&client->order, FIELD_CONTEXT)) {
		int result = find_named(client, &contexts, &found, err);
		call->interpreter = found.name;
		return result;
	}
	if (read_settings(client, &contexts, err) < 0)
		return err->code;
	call->kernel = kernel_for(&contexts.settings, language);
	call->interpreter = call->kernel ?: usual_name(&contexts.settings);
	return 0;
}

static void describe(const struct contexts *contexts, const struct interpreter *one,
		     struct packet *packet)
{
	packet_add_text(packet, FIELD_CONTEXT, one->name);
	packet_add_text(packet, FIELD_LANGUAGE, language_of(one->kernel));
	packet_add_text(packet, FIELD_FOLDER, one->folder ?: contexts->folder);
}

int order_list_contexts(struct client *client, struct error *err)
{
	struct contexts contexts;

	if (read_contexts(client, &contexts, err) < 0)
		return err->code;
	for_each(each, contexts.all) {
		struct packet item = {};
		describe(&contexts, each, &item);
		answer_add_item(client, &item);
	}
	return 0;
}

/* By an empty cell, which is not counted. */
static int start(struct client *client, const struct interpreter *one, struct error *err)
{
	const struct session_address address = client_address(client);
	const struct call call = {.code = "",
				  one->name,
				  one->kernel,
				  .streams = {-1, -1, -1},
				  .folder = one->folder,
				  .is_brief = true};
	struct verdict verdict;

	if (session_call(client->arena, &address, &call, &verdict, err) < 0)
		return err->code;
	const char *why = verdict_explanation(client->arena, &verdict);
	return why ? refuse(err, "%s", why) : 0;
}

int order_add_context(struct client *client, struct error *err)
{
	struct interpreter one = {random_hex(client->arena, CONTEXT_DIGITS),
				  .folder = packet_text(&client->order, FIELD_FOLDER)};
	struct contexts contexts;

	if (read_contexts(client, &contexts, err) < 0)
		return err->code;
	one.kernel = kernel_for(&contexts.settings, packet_text(&client->order, FIELD_LANGUAGE))
			     ?: contexts.settings.kernel;
	describe(&contexts, &one, &client->answer);
	return start(client, &one, err);
}

static int reset(struct client *client, struct interpreter *found, struct error *err)
{
	const struct session_address address = client_address(client);
	auto_session struct session session = NO_SESSION;
	struct contexts contexts;

	if (find_named(client, &contexts, found, err) < 0 ||
	    session_enter(client->arena, &address, LOCK_SHARED, &session, err) < 0)
		return err->code;
	int result = session_reset_interpreter(&session, found->name, err);
	/* The usual one may never have been started. */
	return result == -ENOENT ? 0 : result;
}

int order_restart_context(struct client *client, struct error *err)
{
	struct interpreter found = {};

	return reset(client, &found, err) ?: start(client, &found, err);
}

int order_remove_context(struct client *client, struct error *err)
{
	return reset(client, &(struct interpreter){}, err);
}
