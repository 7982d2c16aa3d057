#include <signal.h>
#include <stdio.h>
#include <sys/reboot.h>
#include <termios.h>

#include "runtime/tiers/microvm/agent/agent.h"

/* QEMU ends in place of a reboot, and the host quotes this line of the console. */
static _Noreturn void give_up(const char *why)
{
	fprintf(stderr, AGENT_GIVES_UP "%s\n", why);
	tcdrain(STDERR_FILENO);
	reboot(RB_AUTOBOOT);
	_exit(1);
}

static void stand_still(uint32_t turn)
{
	struct error obstacle = {};
	int result = workload_stand_still(&obstacle);

	serial_send((struct note){NOTE_STANDING, turn, result,
				  result < 0 ? strlen(obstacle.message) : 0},
		    obstacle.message);
	serial_hold();
}

static void go(const char *bytes)
{
	struct present present;
	struct error err;

	memcpy(&present, bytes, sizeof(present));
	if (present.is_copy) {
		serial_forget();
		workload_forget_counts();
		workload_report_counts();
		processes_meet_new_host();
	}
	if (take_present(&present, &err) < 0 ||
	    (workload_cgroup.directories.count && cgroup_freeze(&workload_cgroup, false, &err) < 0))
		give_up(err.message);
	serial_release();
	serial_send((struct note){NOTE_GOING}, NULL);
}

static bool take_note(const struct note *note, const char *bytes)
{
	struct opening opening;

	switch (note->kind) {
	case NOTE_OPEN:
		memcpy(&opening, bytes, sizeof(opening));
		clock_follow_host(opening.wall_ms);
		process_accept_door_stream(note->subject);
		return true;
	case NOTE_GO:
		go(bytes);
		return true;
	case NOTE_STAND_STILL:
		stand_still(note->subject);
		return true;
	case NOTE_LISTENERS:
		loopback_listen(bytes, note->size);
		return true;
	case NOTE_DATAGRAM:
		loopback_take_answer(note, bytes);
		return true;
	default:
		return process_take_note(note, bytes);
	}
}

int main(void)
{
	/* A verdict is made when the last of a call's bytes has come, so the counts go first. */
	static const struct serial_side guest = {false, take_note, give_up, workload_report_counts};
	struct error err;

	if (getpid() != 1) {
		fputs("runcage-agent is the first process of a microVM\n", stderr);
		return 1;
	}
	signal(SIGPIPE, SIG_IGN);
	int port = boot(&err);
	if (port < 0)
		give_up(err.message);
	serial_attach(&guest, port);
	serial_send((struct note){NOTE_BOOTED}, NULL);
	for (;;)
		loop_turn();
}
