/* Copies the image's lists of users and groups out of it, so that a start need mount nothing. */
#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/image/puller/puller.h"

struct copy {
	const char *path;
	int to;
};

/* One that is missing, or is no regular file, counts as empty. */
static int copy_out(const void *context, struct outcome *outcome)
{
	const struct copy *copy = context;
	auto_close int from = open_at(AT_FDCWD, copy->path, O_RDONLY | O_NONBLOCK);
	struct stat about;

	if (from < 0 || fstat(from, &about) < 0 || !S_ISREG(about.st_mode))
		return 0;
	if (about.st_size > MAX_ACCOUNT_BYTES)
		return refuse(&outcome->err, "its %s is larger than %d MiB", copy->path,
			      MAX_ACCOUNT_BYTES >> 20);
	int result = copy_content(from, copy->to);
	return result < 0 ? fail(&outcome->err, result, "copy its %s", copy->path) : 0;
}

static int copy_file(struct pull *pull, const char *name, struct error *err)
{
	const char *path = arena_printf(pull->arena, NEW_CONTENT "/%s", name);
	auto_close int to = open_at(pull->draft, path, O_WRONLY | O_CREAT | O_EXCL);
	const struct copy copy = {arena_printf(pull->arena, "/etc/%s", name), to};
	auto_worker struct worker worker = NO_WORKER;
	auto_jail struct jail jail = {.tree = -1};

	if (to < 0)
		return fail(err, to, "write to %s", pull->catalog.path);
	return jail_prepare(pull, pull->layers.count, false, &jail, err)
		       ?: jail_start(&jail, copy_out, &copy, to, &worker, err)
		       ?: pull_await_worker(pull, &worker, NULL, err);
}

int accounts_copy(struct pull *pull, struct error *err)
{
	if (mkdirat(pull->draft, NEW_CONTENT, 0700) < 0)
		return fail(err, -errno, "write to %s", pull->catalog.path);
	return copy_file(pull, "passwd", err) ?: copy_file(pull, "group", err);
}
