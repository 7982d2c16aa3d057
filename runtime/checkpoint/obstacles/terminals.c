/*
 * CRIU reads what waits in a terminal and writes it in again, also into that of a container which
 * runs on. So it is echoed and translated a second time, and a line that has no end is dropped.
 */
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include "base/path.h"
#include "runtime/checkpoint/obstacles/obstacles.h"

#define PTMX_MINOR 2

static bool has_unread(int terminal)
{
	struct pollfd state = {terminal, POLLIN};
	int unread = 0;

	/* This also waits for what the kernel has yet to deliver. */
	poll(&state, 1, 0);
	return state.revents == POLLIN || (ioctl(terminal, FIONREAD, &unread) == 0 && unread > 0);
}

/* It shows only outside the mode of whole lines. Afterwards it can be read, but not erased. */
static bool has_half_a_line(int terminal)
{
	struct termios mode;

	if (tcgetattr(terminal, &mode) < 0 || !(mode.c_lflag & ICANON))
		return false;
	mode.c_lflag &= ~ICANON;
	tcsetattr(terminal, TCSANOW, &mode);
	bool found = has_unread(terminal);
	mode.c_lflag |= ICANON;
	tcsetattr(terminal, TCSANOW, &mode);
	return found;
}

/* The container's own terminal stays as it is. */
static bool is_console(const struct subject *subject, dev_t device)
{
	auto_close int console = subject->manifest->terminal
					 ? open_in_root(subject->root, "/dev/console", O_PATH)
					 : -1;
	struct stat status;

	return fstat(console, &status) == 0 && status.st_rdev == device;
}

int obstacles_in_device(struct subject *subject, const struct open_file *file, struct error *err)
{
	dev_t device = makedev(file->status.stx_rdev_major, file->status.stx_rdev_minor);
	bool is_master = device == makedev(TTYAUX_MAJOR, PTMX_MINOR);

	if (!is_master && major(device) != UNIX98_PTY_SLAVE_MAJOR)
		return 0;
	auto_close int terminal = open_file_copy(file);
	if (terminal < 0)
		return fail(err, terminal, "look at a terminal of process %d", file->pid);
	if (!(fcntl(terminal, F_GETFL) & O_NONBLOCK))
		*array_push(subject->arena, &subject->blocking_terminals) = *file;
	if (is_console(subject, device) ||
	    (!has_unread(terminal) && (is_master || !has_half_a_line(terminal))))
		return 0;
	return would_lose(subject, err, "%s has yet to read from a terminal, which a dump garbles",
			  process_describe(subject->arena, file->pid));
}

void obstacles_mend_terminals(const struct subject *subject)
{
	for_each(file, subject->blocking_terminals) {
		auto_close int terminal = open_file_copy(file);
		if (isatty(terminal))
			fcntl(terminal, F_SETFL, fcntl(terminal, F_GETFL) & ~O_NONBLOCK);
	}
}
