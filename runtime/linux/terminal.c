/* A workload's own terminal. */
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/streams.h"

int terminal_open(int root, uid_t uid, struct terminal *terminal, struct error *err)
{
	auto_close int pts = open_in_root(root, "/dev/pts", O_PATH | O_DIRECTORY);

	if (pts < 0 || !is_on_file_system(pts, DEVPTS_SUPER_MAGIC))
		return refuse(err, "process.terminal: needs a devpts mount on /dev/pts");
	return terminal_open_in(pts, uid, terminal, err);
}

int terminal_open_in(int pts, uid_t uid, struct terminal *terminal, struct error *err)
{
	int unlocked = 0;
	auto_close int master =
		open_resolving(pts, "ptmx", O_RDWR, RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
	if (master < 0)
		return fail(err, master, "open /dev/pts/ptmx");
	if (ioctl(master, TIOCSPTLCK, &unlocked) < 0)
		return fail(err, -errno, "unlock the terminal");
	auto_close int peer = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (peer < 0 || fchown(peer, uid, -1) < 0)
		return fail(err, -errno, "open the terminal's peer");
	*terminal = (struct terminal){take_fd(&master), take_fd(&peer)};
	return 0;
}

int terminal_configure(const struct terminal *terminal, const struct oci_console_size *size,
		       bool plain_newlines, struct error *err)
{
	const struct winsize window = {.ws_row = size->height, .ws_col = size->width};
	struct termios modes;

	if (ioctl(terminal->master, TIOCSWINSZ, &window) < 0 ||
	    tcgetattr(terminal->peer, &modes) < 0)
		return fail(err, -errno, "set up the terminal");
	modes.c_oflag &= ~(tcflag_t)ONLCR;
	if (plain_newlines && tcsetattr(terminal->peer, TCSANOW, &modes) < 0)
		return fail(err, -errno, "set up the terminal");
	return 0;
}

int terminal_mount_console(int root, const struct terminal *terminal, struct error *err)
{
	const unsigned long long no_links = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS;
	auto_close int dev = open_resolving(root, "/dev", O_PATH | O_DIRECTORY, no_links);

	if (dev < 0 || (mknodat(dev, "console", S_IFREG | 0666, 0) < 0 && errno != EEXIST))
		return fail(err, dev < 0 ? dev : -errno, "make /dev/console");
	auto_close int target = open_resolving(dev, "console", O_PATH, no_links);
	auto_close int tree = target < 0 ? target : mount_bind(terminal->peer, target, false);
	return tree < 0 ? fail(err, tree, "mount the terminal on /dev/console") : 0;
}

int terminal_take(const struct terminal *terminal, struct error *err)
{
	int result = process_set_streams((int[]){terminal->peer, terminal->peer, terminal->peer});

	if (result == 0)
		result = or_errno(ioctl(terminal->peer, TIOCSCTTY, 0));
	return result < 0 ? fail(err, result, "take the terminal") : 0;
}
