#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/process.h"
#include "runtime/launch/launch.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define OWN_FAILURE 125

struct machine_settings settings;

static void open_door(void *unused)
{
	auto_fd_list struct fd_list sent = {};

	(void)unused;
	if (receive_with_fds(DOOR_SERVING_FD, &(char){0}, 1, &sent) <= 0 || !sent.count)
		return;
	/* The allowed hosts may have been changed. */
	loopback_announce(false);
	serial_open((struct opening){CHANNEL_FOR_DOOR, .wall_ms = clock_wall_ms()},
		    serial_socket_ends(take_fd(&sent.fds[0])));
}

static void take_signal(void *context)
{
	const struct watch *signals = context;
	struct signalfd_siginfo info;

	if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
		return;
	int signal = (int)info.ssi_signo;
	if (signal == SIGCHLD && machine_reap())
		guest_fail("QEMU has ended");
	/* A session outlasts a shutdown, which is not kept waiting. */
	if (signal == SIGTERM && settings.has_door && guest_is_asleep())
		_exit(128 + signal);
	/* Only what comes from outside the container, or from its terminal. */
	if (signal != SIGCHLD && info.ssi_pid == 0)
		process_signal_first(signal);
}

static int prepare(struct error *err)
{
	static struct watch signals = {-1, take_signal, &signals};
	static struct arena arena;
	sigset_t all;

	/* QEMU may be the same user. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    close_range(DOOR_SERVING_FD, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return fail(err, -errno, "keep QEMU from runcage-vmm");
	/* virtiofsd holds a descriptor for each file that the guest knows of. */
	process_raise_file_limit();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signals.fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals.fd < 0)
		return fail(err, -errno, "watch for signals");
	watch_for(&signals, POLLIN);
	return schema_read_file(&arena, AT_FDCWD, MACHINE_SETTINGS, &machine_settings_schema,
				&settings, err);
}

static int start_guest(struct error *err)
{
	if (!settings.is_copy)
		return guest_boot(err) ?: process_start_first(err);
	process_adopt_first();
	int result = guest_load(MACHINE_FD_SAVED_STATE, true, err);
	close(MACHINE_FD_SAVED_STATE);
	return result;
}

int main(void)
{
	static struct watch door = {DOOR_SERVING_FD, open_door};
	struct error err;

	if (getpid() != 1) {
		fputs("runcage-vmm is started by runcage\n", stderr);
		return OWN_FAILURE;
	}
	if (prepare(&err) < 0 || start_guest(&err) < 0 || orders_start(&err) < 0) {
		channel_write_failure(MACHINE_FD_REPORT, &err);
		return OWN_FAILURE;
	}
	close(MACHINE_FD_REPORT);
	if (settings.has_door)
		watch_for(&door, POLLIN);
	while (guest_check(&err) == 0)
		loop_turn();
	dprintf(MACHINE_FD_LOG, "%s\n", err.message);
	return 128 + SIGKILL;
}
