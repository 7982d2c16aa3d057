/* What a process is given before its launch, and who is told about it afterwards. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/number.h"
#include "cli/foreground.h"

#define ATTACH(kind, ...) OPTION(kind, struct attach_options, __VA_ARGS__)
const struct option_spec attach_option_specs[] = {
	ATTACH(TEXT, console_socket, "console-socket", 0, "PATH",
	       "send the master of the terminal to this socket"),
	ATTACH(TEXT, pid_file, "pid-file", 0, "FILE", "write the pid of the process here"),
	ATTACH(TEXT, pidfd_socket, "pidfd-socket", 0, "PATH",
	       "send a pidfd of the process to this socket"),
	ATTACH(COUNT, preserve_fds, "preserve-fds", 0, "N",
	       "pass on N more descriptors, from 3 on"),
	{},
};

static void close_child_ends(struct attachment *attachment)
{
	int *streams = attachment->io.streams;

	if (streams[2] == streams[1])
		streams[2] = 2;
	for (int i = 0; i < 3; i++) {
		if (streams[i] != i)
			close_fd(&streams[i]);
		streams[i] = i;
	}
}

void attachment_close(struct attachment *attachment)
{
	close_child_ends(attachment);
	for_each_in_array(end, attachment->pipes)
		close_fd(end);
	close_fd(&attachment->signals);
}

static int keep_descriptors(struct attachment *attachment, struct error *err)
{
	struct launch_io *io = &attachment->io;
	const char *count = getenv("LISTEN_FDS"), *pid = getenv("LISTEN_PID");
	uint64_t number, meant_for;

	/* Socket activation: the descriptors are ours to pass on only if they were meant for us. */
	if (count && pid && parse_unsigned(count, SHRT_MAX, &number) >= 0 &&
	    parse_unsigned(pid, INT_MAX, &meant_for) >= 0 && (pid_t)meant_for == getpid())
		io->listen_fds = (int)number;
	io->listen_names = io->listen_fds ? getenv("LISTEN_FDNAMES") : NULL;
	for (uint64_t i = 0; i < io->listen_fds + attachment->options->preserve_fds.value; i++) {
		/* All of our own are close-on-exec, and none that the caller passed can be. */
		if (fcntl(3 + io->kept_fds, F_GETFD) != 0)
			return refuse(err, "--preserve-fds: descriptor %d is not open",
				      3 + io->kept_fds);
		io->kept_fds++;
	}
	return 0;
}

/* Through a file or a terminal itself, a workload could reopen, chmod or spy on it. */
static int make_pipes(struct attachment *attachment, struct error *err)
{
	struct stat status[3];

	for (int i = 0; i < 3; i++) {
		int ends[2];

		if (fstat(i, &status[i]) < 0)
			return fail(err, -errno, "look at the standard streams");
		if (S_ISFIFO(status[i].st_mode) ||
		    (S_ISCHR(status[i].st_mode) && status[i].st_rdev == makedev(1, 3)))
			continue;
		/* One pipe keeps output and errors in the order in which they were written. */
		if (i == 2 && is_same_file(&status[1], &status[2])) {
			attachment->io.streams[2] = attachment->io.streams[1];
			continue;
		}
		if (pipe2(ends, O_CLOEXEC) < 0)
			return fail(err, -errno, "make a pipe");
		attachment->io.streams[i] = ends[i != 0];
		attachment->pipes[i] = ends[i == 0];
		fcntl(attachment->pipes[i], F_SETFL, O_NONBLOCK);
	}
	return 0;
}

bool caller_terminal_size(struct winsize *size)
{
	for (int i = 0; i < 3; i++)
		if (ioctl(i, TIOCGWINSZ, size) == 0)
			return true;
	return false;
}

int attachment_open(const struct attach_options *options, bool terminal,
		    struct attachment *attachment, struct error *err)
{
	bool has_socket = !text_is_empty(options->console_socket);
	struct winsize size;
	struct stat status;
	sigset_t all;

	attachment->options = options;
	if (terminal && options->detach && !has_socket)
		return refuse(
			err,
			"a detached process with a terminal needs --console-socket, or \"terminal\": false");
	if (has_socket && !(terminal && options->detach))
		return refuse(err,
			      "--console-socket is only for a detached process with a terminal");
	/* It is replaced by a rename, which would take away a /dev/null or /dev/stdout. */
	if (!text_is_empty(options->pid_file) && lstat(options->pid_file, &status) == 0 &&
	    !S_ISREG(status.st_mode))
		return refuse(err, "--pid-file: %s is not a regular file", options->pid_file);
	if (keep_descriptors(attachment, err) < 0)
		return err->code;
	if (options->detach)
		return 0;

	if (terminal && caller_terminal_size(&size))
		attachment->io.terminal_size = (struct oci_console_size){size.ws_row, size.ws_col};
	attachment->io.plain_newlines = terminal && !isatty(STDOUT_FILENO);
	sigfillset(&all);
	attachment->signals = sigprocmask(SIG_BLOCK, &all, NULL) ?: signalfd(-1, &all, SFD_CLOEXEC);
	if (attachment->signals < 0)
		return fail(err, -errno, "catch signals");
	return terminal ? 0 : make_pipes(attachment, err);
}

static int send_descriptor(const char *path, const char *name, int fd, const char *what,
			   struct error *err)
{
	if (text_is_empty(path))
		return 0;
	auto_close int socket = unix_connect(path, SOCK_STREAM);
	if (socket == -EPROTOTYPE)
		socket = unix_connect(path, SOCK_SEQPACKET);
	int result = socket < 0 ? socket : send_with_fds(socket, name, strlen(name), &fd, 1);
	return result < 0 ? fail(err, result, "send the %s to %s", what, path) : 0;
}

int attachment_announce(struct attachment *attachment, const struct launched_process *process,
			const char *kind, struct error *err)
{
	const struct attach_options *options = attachment->options;
	char pid[16];

	close_child_ends(attachment);
	if (send_descriptor(options->console_socket, "/dev/ptmx", process->terminal, "terminal",
			    err) < 0 ||
	    send_descriptor(options->pidfd_socket, kind, process->pidfd, "pidfd", err) < 0)
		return err->code;
	if (text_is_empty(options->pid_file))
		return 0;
	int length = snprintf(pid, sizeof(pid), "%d", process->pid);
	int result = replace_file_at(AT_FDCWD, options->pid_file, pid, length, 0666);
	return result < 0 ? fail(err, result, "write the pid file %s", options->pid_file) : 0;
}
