/* An `exec`: this process has the guest start the real one, and stands in for it on the host. */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "runtime/tiers/microvm/microvm.h"

#define START_WITHIN_MS 60000

static _Noreturn void stand_in(int connection, int signals)
{
	struct pollfd watched[] = {{connection, POLLIN}, {signals, POLLIN}};
	struct signalfd_siginfo info;
	struct message answer;
	struct error err;

	while (poll(watched, COUNT_OF(watched), -1) <= 0 || !watched[0].revents)
		if (read(signals, &info, sizeof(info)) == sizeof(info))
			channel_send(connection, MESSAGE_ORDER, ORDER_SIGNAL + (int)info.ssi_signo,
				     NULL, &err);
	_exit(channel_read(connection, &answer, &err) < 0 ? 128 + SIGKILL : answer.value);
}

/* runcage-vmm can write to that folder. */
static int connect_to_vmm(struct arena *arena)
{
	auto_close int socket = open_at(AT_FDCWD, MACHINE_EXEC_SOCKET, O_PATH | O_NOFOLLOW);

	return socket < 0 ? socket
			  : unix_connect(arena_printf(arena, "/proc/self/fd/%d", socket),
					 SOCK_SEQPACKET | SOCK_NONBLOCK);
}

int microvm_enter(struct child *child, struct error *err)
{
	const struct oci_process *process = microvm_process(child->arena, child->plan);
	sigset_t all;

	int result = process_close_others(3, &child->channel, 1);
	int file = result < 0 ? result : or_errno(memfd_create("process", 0));
	result = file < 0 ? file
			  : json_write_fd(schema_encode(child->arena, &oci_process_schema, process),
					  JSON_COMPACT, file);
	int connection = result < 0 ? result : connect_to_vmm(child->arena);
	if (connection < 0)
		return fail(err, connection, "reach the microVM");
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	int signals = signalfd(-1, &all, SFD_NONBLOCK);
	if (signals < 0)
		return fail(err, -errno, "watch for signals");
	const struct fd_list fds = {{file, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, 4};
	if (channel_ask(child->channel, MESSAGE_READY, 0, err) < 0 ||
	    confine((const struct permission[]){{SYS_write}}, 1, err) < 0 ||
	    order_give(connection, process->terminal ? ORDER_EXEC_ON_TERMINAL : ORDER_EXEC, &fds,
		       clock_now_ms() + START_WITHIN_MS, err) < 0)
		return err->code;
	/* The parent takes this for the exec. */
	close_fd(&child->channel);
	stand_in(connection, signals);
}
