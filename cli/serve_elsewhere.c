/* So that the runtime links none of the server. */
#include <unistd.h>

#include "base/program.h"
#include "cli/serve.h"

int serve_run(const struct invocation *given, struct error *err)
{
	const char *path;

	if (companion_find(given->arena, "runcage-server", &path, err) < 0)
		return err->code;
	execv(path, given->global->argv);
	return fail(err, -errno, "run %s", path);
}

int mcp_run(const struct invocation *call, struct error *err)
{
	return serve_run(call, err);
}
