/* What templates need ahead of any request: a trial, or a pool. */
#include "cli/session.h"
#include "server/broker/server.h"

#define TRIAL_ID "server.trial"

static int delete_pools(const struct server *server, bool spares_present, struct error *err)
{
	string_list names;

	if (pool_list(server->call->arena, server->call->global->root, &names, err) < 0)
		return err->code;
	for_each(name, names) {
		const struct pool pool = pool_named(server->call, *name);
		bool is_spared = !text_after(*name, "server.");
		for_each(template, server->templates)
			is_spared |= spares_present && text_is(template->pool, *name);
		if (!is_spared && pool_delete(&pool, err) < 0)
			return err->code;
	}
	return 0;
}

int templates_delete_pools(const struct server *server, struct error *err)
{
	return delete_pools(server, false, err);
}

static int delete_trial(const struct server *server, struct error *err)
{
	int result = session_delete(server->call->arena, server->call->global->root, TRIAL_ID, true,
				    err);

	return result == -ENOENT ? 0 : result;
}

/* It pulls the image, and shows the operator what would otherwise fail for each client. */
static int try_once(const struct server *server, const struct template *template, struct error *err)
{
	const struct invocation call = {server->call->arena, server->call->global,
					&template->options->session};
	struct sandbox_request request = sandbox_request_for(&call);

	request.create.id = TRIAL_ID;
	return session_open(call.arena, &request, call.options, call.global->criu, err)
		       ?: delete_trial(server, err);
}

static int warm_up(const struct server *server, const struct template *template, struct error *err)
{
	const char *name = template->pool;
	const struct invocation call = {
		server->call->arena, server->call->global, template->options, {&name, 1}};
	struct pool pool = pool_named(&call, name);

	/* The built-in ones must not stop a server that has no use for them. */
	if (!name)
		return template->is_built_in ? 0 : try_once(server, template, err);
	pool.ends_soon = false;
	/* One that a killed server has left only needs a refill, which this starts. */
	if (pool_read_status(&pool, &(struct pool_status){}, err) == 0)
		return 0;
	return pool_create_command.run(&call, err);
}

int templates_warm_up(const struct server *server, struct error *err)
{
	if (delete_trial(server, err) < 0 || delete_pools(server, true, err) < 0)
		return err->code;
	for_each(template, server->templates)
		if (warm_up(server, template, err) < 0)
			return fail_within(err, "template %s", template->name);
	return 0;
}
