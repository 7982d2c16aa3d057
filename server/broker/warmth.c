/* What templates need ahead of any request: their images, and their pools. */
#include "sandbox/image/image.h"
#include "server/broker/server.h"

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

static int warm_up(const struct server *server, const struct template *template, struct error *err)
{
	const char *name = template->pool, *reference = template->options->session.sandbox.image;
	const struct invocation call = {
		server->call->arena, server->call->global, template->options, {&name, 1}};
	struct pool pool = pool_named(&call, name);
	auto_image struct image image = NO_IMAGE;

	pool.ends_soon = false;
	if (reference && image_open(call.arena, reference, pool.terminal ?: -1, &image, err) < 0)
		return err->code;
	/* One that a killed server has left only needs a refill, which this starts. */
	if (!name || pool_read_status(&pool, &(struct pool_status){}, err) == 0)
		return 0;
	return pool_create_command.run(&call, err);
}

int templates_warm_up(const struct server *server, struct error *err)
{
	if (delete_pools(server, true, err) < 0)
		return err->code;
	for_each(template, server->templates)
		if (warm_up(server, template, err) < 0)
			return fail_within(err, "template %s", template->name);
	return 0;
}
