#include "sandbox/pool/output.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/session/background.h"

static const char *const names[2] = {"stdout", "stderr"};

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

/* Output that cannot be written is dropped, so that the container never waits for a full FIFO. */
static void forward(const void *context)
{
	const int *from = context, *to = from + 2;
	struct pollfd watched[] = {{from[0], POLLIN}, {from[1], POLLIN}};
	char chunk[16384];

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	while (watched[0].fd >= 0 || watched[1].fd >= 0) {
		poll(watched, 2, -1);
		for (int i = 0; i < 2; i++) {
			ssize_t count =
				watched[i].revents ? read(from[i], chunk, sizeof(chunk)) : -1;
			if (count > 0)
				(void)write_all(to[i], chunk, count);
			if (count == 0)
				watched[i].fd = -1;
		}
	}
}

int member_output_forward(const struct container *member, const int to[2], struct error *err)
{
	auto_fd_list struct fd_list ends = {.count = 4};

	for (int i = 0; i < 2; i++) {
		ends.fds[i] = open_at(member->dir, names[i], O_RDONLY | O_NONBLOCK);
		ends.fds[i + 2] = or_errno(fcntl(to[i], F_DUPFD_CLOEXEC, 3));
	}
	for (size_t i = 0; i < ends.count; i++)
		if (ends.fds[i] < 0)
			return fail(err, ends.fds[i], "pass on the output of %s", member->id);
	return background_start(
		&(struct background){"runcage-output", forward, ends.fds, ends.fds, ends.count},
		err);
}
