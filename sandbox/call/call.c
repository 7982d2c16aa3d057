#include "sandbox/call/call.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "runtime/state/notice.h"
#include "sandbox/guest/protocol.h"
#include "sandbox/root/programs.h"

#define DENIALS_AT_ONCE 64
#define DENIALS_AT_END 1024

static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

int call_signals_open(struct error *err)
{
	sigset_t watched, held;

	sigemptyset(&watched);
	sigaddset(&watched, SIGWINCH);
	for_each_in_array(signal, ending) {
		struct sigaction present;
		/* As under nohup. */
		if (sigaction(*signal, NULL, &present) < 0 || present.sa_handler != SIG_IGN)
			sigaddset(&watched, *signal);
	}
	/* A stopped caller would keep no time limit. */
	held = watched;
	sigaddset(&held, SIGPIPE);
	sigaddset(&held, SIGTSTP);
	sigaddset(&held, SIGTTIN);
	sigaddset(&held, SIGTTOU);
	sigprocmask(SIG_BLOCK, &held, NULL);
	int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals < 0 ? fail(err, -errno, "watch for signals") : signals;
}

void call_signals_close(int *signals)
{
	sigset_t held;

	sigemptyset(&held);
	for_each_in_array(signal, ending)
		sigaddset(&held, *signal);
	sigprocmask(SIG_UNBLOCK, &held, NULL);
	close_fd(signals);
}

static void follow_terminal_size(const struct call *call)
{
	struct winsize size;

	if (call->terminal >= 0 && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
		ioctl(call->terminal, TIOCSWINSZ, &size);
}

bool call_is_interrupted(struct call *call)
{
	struct signalfd_siginfo info;

	if (read(call->signals, &info, sizeof(info)) != sizeof(info))
		return false;
	if (info.ssi_signo == SIGWINCH) {
		follow_terminal_size(call);
		return false;
	}
	call->verdict->status = VERDICT_SIGNALED;
	call->verdict->signal = (int)info.ssi_signo;
	call->verdict->interrupted = true;
	return true;
}

static void note_denials(struct call *call, int most)
{
	string_list *names = &call->verdict->denied_syscalls;
	const char *name;

	for (int i = 0; i < most && (name = denial_watch_next(call->denials)); i++)
		if (!string_list_has(names, name))
			*array_push(call->arena, names) = name;
}

int call_wait(struct call *call, struct error *err)
{
	enum {
		DONE = 3,
		SIGNALS,
		DENIALS,
		WATCHED
	};

	call->verdict->denials_seen |= call->denials->fd >= 0;
	follow_terminal_size(call);
	for (;;) {
		struct pollfd watched[WATCHED] = {
			[DONE] = {call->done, POLLIN},
			[SIGNALS] = {call->signals, POLLIN},
			[DENIALS] = {call->denials->fd, POLLIN},
		};
		streams_watch(call->streams, watched);
		if (poll(watched, WATCHED, clock_timeout(meter_deadline(call->meter))) < 0 &&
		    errno != EINTR)
			return fail(err, -errno, "wait for the command");
		if (watched[DONE].revents)
			return CALL_DONE;
		if (watched[SIGNALS].revents && call_is_interrupted(call))
			return CALL_CUT_SHORT;
		if (watched[DENIALS].revents)
			note_denials(call, DENIALS_AT_ONCE);
		streams_pump(call->streams, watched);

		enum limit_kind reached = meter_check(call->meter);
		if (reached != LIMIT_KINDS) {
			verdict_set_time_limit(call->verdict, reached == LIMIT_TIMEOUT
								      ? VERDICT_TIMEOUT
								      : VERDICT_CPU_TIME);
			return CALL_CUT_SHORT;
		}
	}
}

void call_finish(struct call *call)
{
	struct verdict *verdict = call->verdict;

	note_denials(call, DENIALS_AT_END);
	streams_finish(call->arena, call->streams, verdict->output);
	verdict->hit[LIMIT_OUTPUT] = verdict->output[0].truncated || verdict->output[1].truncated;
}

bool call_read_report(struct call *call, int channel, const char *program)
{
	struct init_report report;

	if (recv(channel, &report, sizeof(report), MSG_DONTWAIT) != sizeof(report) ||
	    report.version != INIT_PROTOCOL_VERSION)
		return false;
	if (report.fatal_signals & 1ULL << (SIGXFSZ - 1))
		call->verdict->hit[LIMIT_FILE_SIZE] = true;
	if (report.start_error)
		verdict_set_start_failure(
			call->verdict, report.start_error,
			sandbox_start_failure(call->arena, program, report.start_error));
	else
		verdict_set_fate(call->verdict, report.status);
	return true;
}

void call_note_unenforced(struct call *call, const struct container *container)
{
	string_list *unenforced = &call->verdict->unenforced;

	for_each(name, container->record.unenforced)
		*array_push(call->arena, unenforced) = *name;
	if (call->meter->limits->cpu_time_ms && !meter_sees_cpu_time(call->meter)) {
		warning("--cpu-time is not enforced: it takes a cgroup");
		*array_push(call->arena, unenforced) = "cpu_time";
	}
}

void call_tell_limits(const struct call *call, const struct container *container)
{
	struct error ignored;

	for (int kind = 0; kind < LIMIT_KINDS; kind++)
		if (call->verdict->hit[kind])
			container_notify(container, NOTICE_LIMIT, 0, limit_name(kind), &ignored);
}
