#include "sandbox/pool/output.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/monitor/monitor.h"

static const char *const names[2] = MONITOR_FIFOS;

int member_output_open(struct arena *arena, const char *shelf, const char *id,
		       struct member_output *output, struct error *err)
{
	for (int i = 0; i < 2; i++) {
		const char *path = arena_printf(arena, "%s/.%s.%s", shelf, id, names[i]);
		output->paths[i] = path;
		/* For any user inside who opens /dev/stdout. The shelf is root's alone. */
		if (mkfifo(path, 0600) < 0 || chmod(path, 0666) < 0 ||
		    (output->fds[i] = open_at(AT_FDCWD, path, O_RDWR)) < 0)
			return fail(err, -errno, "make %s", path);
	}
	return 0;
}

int member_output_keep(const struct member_output *output, const struct container *member,
		       struct error *err)
{
	for (int i = 0; i < 2; i++)
		if (renameat(AT_FDCWD, output->paths[i], member->dir, names[i]) < 0)
			return fail(err, -errno, "move %s", output->paths[i]);
	return 0;
}

void member_output_close(struct member_output *output)
{
	for (int i = 0; i < 2; i++) {
		close_fd(&output->fds[i]);
		if (output->paths[i])
			unlink(output->paths[i]);
	}
}
